"""The review desk over HTTP."""

import csv
import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from tamperlens import Analyzer
from tamperlens.archive.triage import row_id
from tamperlens.errors import UsageError
from tamperlens.runtime.card import SHIPPED, shipped_models
from tamperlens.viewer.report import render_view

TOKEN = "a-long-enough-token"
A, B, AGAIN = (row_id(f"claims/{name}.jpg", None, None) for name in ("1/a", "2/b", "2/again"))


class Client(httpx.Client):
    def __init__(self, address, **options):
        super().__init__(base_url=f"{address}api/", trust_env=False, timeout=120, **options)

    def row(self, wanted):
        return self.get("queue", params={"current": wanted}).json()["current"]

    def decide(self, row, state, **more):
        seen = {"sha256": row["sha256"], "seen": len(row["history"])}
        return self.post(f"rows/{row['id']}/decision", json={"state": state, "reviewer": "Desk 1"} | seen | more)

    def view(self, wanted):
        return self.get(f"rows/{wanted}/view").raise_for_status().json()["html"]

    def case(self, **order):
        return self.post("case", json=order).raise_for_status().json()["html"]


def test_a_row_shows_the_layers_that_an_upload_would_until_its_file_is_lost(claims, desk, toy_model, make_photo):
    def pictures(html):
        return re.findall(r'<image id="([\w-]+)".*href="(.*)"', html)

    analyzer, file = Analyzer(toy_model), Path("claims/1/a.jpg")
    with Client(desk()) as client:
        assert pictures(client.view(A)) == pictures(render_view(analyzer.analyze(file), analyzer.model.card))
        shutil.rmtree("out/layers")
        assert "kept only its overlay" in client.view(A)
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
        file.write_bytes(make_photo(seed=7))
        assert "has changed since the scan. This is the picture that the scan stored" in client.view(A)
        file.unlink()
        assert "The file is gone" in (html := client.view(A)) and sha256 in html and "Suspect area" in html
        for folder in ("masks", "overlays"):
            shutil.rmtree(f"out/{folder}")
        assert "picture is gone too" in client.view(A) and "picture is gone too" in client.case(ids=[A])
        assert client.get(f"rows/{A}/picture").status_code == 204


def test_originals_are_found_from_another_folder_and_after_a_move(claims, desk, monkeypatch, tmp_path):
    (moved := tmp_path / "moved").mkdir()
    for name in ("claims", "out"):
        shutil.move(name, moved)
    monkeypatch.chdir(tmp_path.parent)
    with Client(desk(moved / "out")) as client:
        assert "Exactly the pixels that were analysed" in client.view(A)


def test_the_folder_of_release_0_1_0_opens(desk, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/results-0.1.0", tmp_path, dirs_exist_ok=True)
    with Client(desk(tmp_path / "out")) as client:
        rows = {row["name"]: row for row in client.get("queue").json()["rows"]}
        assert "Exactly the pixels" in client.view(rows["in/pages.tif, page 2"]["id"])
        assert "The file is gone" in client.view(rows["in/gone.png"]["id"])
        assert client.decide(rows["in/a.png"], "confirmed").json()["decided"] == "Confirmed"
        assert client.case().count("<article") == len(rows)


def test_with_a_token_every_route_of_the_desk_needs_it(claims, desk):
    address = desk(token=TOKEN)
    gets = ["queue", "queue.csv", f"rows/{A}/view", f"rows/{A}/picture"]
    with Client(address) as stranger, Client(address, headers={"Authorization": f"Bearer {TOKEN}"}) as client:
        row = client.row(A)
        refused = [*map(stranger.get, gets), stranger.decide(row, "confirmed"), stranger.post("case", json={})]
        assert {answer.status_code for answer in refused} == {401}
        assert "claims/" not in stranger.get(address).raise_for_status().text
        for answer in map(client.get, gets):
            assert (answer.status_code, answer.headers["Cache-Control"]) == (200, "no-store")
            assert answer.headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert client.row(A) == row


def test_wrong_calls_change_nothing(claims, desk):
    with Client(desk()) as client:
        row = client.row(A)
        for answer, status in [
            (client.get("queue", headers={"Host": "example.test"}), 403),
            (client.post("case", json={}, headers={"Origin": "http://example.test"}), 403),
            (client.get("rows/a.jpg/view"), 404),
            (client.get("rows/results.jsonl/picture"), 404),
            (client.get("queue?page=-1"), 400),
            (client.decide(row, "guilty"), 400),
            (client.decide(row, "confirmed", reviewer=" "), 400),
            (client.decide(row, "confirmed", note="x" * 10_001), 400),
            (client.decide(row, "confirmed", sha256="0" * 64), 409),
            (client.decide(row | {"id": "unknown"}, "confirmed"), 404),
            (client.post("case", json={"ids": []}), 400),
        ]:
            assert (answer.status_code, answer.json()["status"]) == (status, "error")
        assert client.row(A) == row


def test_of_two_servers_deciding_at_once_one_wins(claims, desk):
    with Client(desk()) as one, Client(desk()) as other, ThreadPoolExecutor(6) as pool:
        row = one.row(A)
        answers = pool.map(lambda client: client.decide(row, "confirmed").status_code, [one, other] * 3)
        assert sorted(answers) == [200] + [409] * 5
        assert len(one.row(A)["history"]) == len(other.row(A)["history"]) == 1


def test_a_decision_survives_kill_9(claims, desk, toy_model):
    command = [sys.executable, "-m", "tamperlens", "serve", "out", "--port", "0", "--model", str(toy_model)]
    with subprocess.Popen([*command, "--reviewer", "Desk 2"], stdout=subprocess.PIPE, text=True) as server:
        try:
            with Client(server.stdout.readline().split()[1]) as client:
                assert client.get("queue").json()["reviewer"] == "Desk 2"
                decided = client.decide(client.row(A), "confirmed", note="Kept.").json()
        finally:
            server.kill()
    with Client(desk()) as client:
        assert client.row(A) == decided and decided["decision"]["note"] == "Kept."


def test_serve_refuses_a_folder_without_results(command):
    with pytest.raises(UsageError, match="scan --out"):
        command("serve", ".", "--port", 0)


def test_the_table_has_the_listed_rows_and_keeps_notes_as_text(claims, desk):
    with Client(desk()) as client:
        client.decide(client.row(B), "confirmed", note="=1+1")
        answer = client.get("queue.csv", params={"search": "claims/2"})
    rows = list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))
    assert [(row["path"], row["decision"], row["decision_note"], row["reviewer"]) for row in rows] == [
        ("claims/2/b.jpg", "confirmed", "'=1+1", "Desk 1"),
        ("claims/2/again.jpg", "undecided", "", ""),
        ("claims/2/bad.jpg", "undecided", "", ""),
    ]


def test_a_case_report_holds_what_is_private_only_on_request(scan, desk, make_photo, retyped_pdf):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.BodySerialNumber] = "SERIAL-4471"
    files = {"1/mrs-x.jpg": make_photo(), "2/again.jpg": make_photo(exif=exif), "2/bill.pdf": retyped_pdf}
    scan(files, "--include-private")
    secrets = ("SERIAL-4471", "mrs-x", "Used before", "“28.30", 'alt="This place')
    with Client(desk()) as client:
        claim = {"beside": AGAIN}
        assert not [secret for secret in secrets if secret in client.case(filter=claim)]
        assert all(secret in client.case(filter=claim, private=True) for secret in secrets)
        assert "Used before" in client.case()  # the earlier file is then in the report itself
        Path("claims/2/bill.pdf").unlink()
        assert "“28.30" not in client.case(filter=claim)


def test_a_pair_from_another_archive_is_shown_if_the_server_has_it(command, scan, desk, make_photo, toy_model):
    Path("old.jpg").write_bytes(make_photo(False, quality=90))
    command("scan", "old.jpg", "--out", "archive", "--model", toy_model)
    scan({"2/again.jpg": make_photo(False)}, "--archive", "archive")
    for archive in (None, Path("archive")):
        with Client(desk(archive=archive)) as client:
            assert "Also in old.jpg" in (html := client.view(AGAIN)) and ("Used before" in html) == bool(archive)


@pytest.mark.parametrize("model", shipped_models())
def test_the_strength_that_the_viewer_states_is_the_readmes(model):
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    header, row = (
        re.search(rf"^\| {start}.*", readme, re.M)[0].split("|")[2:-1] for start in ("Model ", rf"\[`{model}`")
    )
    published = {name.strip(): cell.strip() for name, cell in zip(header, row, strict=True)}
    measured = json.loads((SHIPPED / model / "strength.json").read_bytes())["pixel_f1"]
    assert measured and measured == {name: float(published[name]) for name in measured}
