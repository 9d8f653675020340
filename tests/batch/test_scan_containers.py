"""ZIP archives, office documents and e-mails."""

import io
import zipfile
from email.message import EmailMessage
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reportlab.pdfgen.canvas import Canvas
from skimage.data import astronaut

from tamperlens import TamperlensError
from tamperlens.archive.erasure import erase_files
from tamperlens.photo import containers, load_photo


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def mail(*attachments):
    message = EmailMessage()
    message["From"] = "sender@example.org"
    message.set_content("See attached.")
    for name, content in attachments:
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


@pytest.fixture
def pictures(photo):
    return photo("made/a.png").read_bytes(), photo("made/b.png", red=True).read_bytes()


def test_each_picture_gets_a_row_and_the_rest_is_named(scan, worked, pictures):
    plain, red = pictures
    office = {"[Content_Types].xml": "<a/>", "docProps/thumbnail.jpeg": plain}
    word = zipped(office | {"word/media/image1.png": red, "word/media/image2.emf": b"\1\0"})
    message = mail(
        ("Tür.png", plain), ("Tür.png", red), ("report.docx", word), (None, plain), ("smime.p7s", b"0\x82\1")
    )
    message.add_attachment(mail(("old.png", red)))
    Path("in").mkdir()
    Path("in/a!.zip").write_bytes(
        zipped({"x/a.png": plain, "x/b.txt": "Notes", "__MACOSX/._a.png": "", "c.eml": bytes(message)})
    )
    Path("in/empty.xlsx").write_bytes(zipped(office))
    result = scan("in", "--jsonl", "--out", "out")
    mailed = ["Tür.png", "Tür (2).png", "report.docx!word/media/image1.png", "attachment.bin", "old.png"]
    assert [row["path"] for row in result.rows] == ["in/a!.zip!x/a.png", *(f"in/a!.zip!c.eml!{one}" for one in mailed)]
    assert [row["verdict"] == "tampered" for row in result.rows] == [False, False, True, True, False, True]
    assert all(name in result.err for name in ("!x/b.txt", "image2.emf", "smime.p7s", "in/empty.xlsx"))
    assert all(load_photo(row["path"]).sha256 == row["sha256"] for row in result.rows)
    assert {path.name for path in Path().iterdir()} == {"made", "in", "out"} and len(list(Path("in").iterdir())) == 2


def test_without_a_member_the_first_picture_is_taken_with_a_note(pictures):
    data = zipped(dict(zip("ab", pictures, strict=True)))
    assert "first of 2" in load_photo(data).notes[0] and load_photo(data, member="b").data == pictures[1]
    for source, member, cause in (data, "c", "no member named c"), (zipped({"a.txt": "Notes"}), None, "no picture"):
        with pytest.raises(TamperlensError, match=cause):
            load_photo(source, member=member)


@given(st.lists(st.text("a./\\! ", min_size=1, max_size=6), min_size=1, max_size=5, unique=True))
def test_every_member_is_read_by_a_name_that_leads_nowhere_else(pictures, names):
    data = zipped({f"{name}x.png": pictures[0] + name.encode() for name in names})
    listed = containers.list_members(data)
    assert [containers.read_member(data, one) for one in listed] == [pictures[0] + name.encode() for name in names]
    assert not any(Path(one).is_absolute() or ".." in Path(one).parts for one in listed)


def test_past_a_limit_the_container_gets_one_error_row(scan, worked, pictures):
    nested = pictures[0]
    for _ in range(containers.MAX_DEPTH + 1):
        nested = zipped({"inner": nested})
    huge = bytearray(zipped({"a.png": pictures[0]}))
    at = huge.rindex(b"PK\1\2") + 24
    huge[at : at + 4] = (4_000_000_000).to_bytes(4, "little")
    many = zipped({f"{number}.png": "" for number in range(containers.MAX_MEMBERS + 1)})
    for cause, data in {"too deeply": nested, "too much": huge, "too many": many, "cut off": nested[:-30]}.items():
        Path("a.zip").write_bytes(data)
        (row,) = scan("a.zip", "--jsonl").rows
        assert row["path"] == "a.zip" and cause in row["error"]
    assert worked == [], "the refusal waited for a model to load"


def test_a_bad_member_costs_only_its_own_row(scan, worked, pictures):
    data = bytearray(zipped({"locked.png": pictures[0], "cut.png": pictures[0][:99], "good.png": pictures[0]}))
    data[data.index(b"PK\1\2") + 8] |= 1
    Path("a.zip").write_bytes(data)
    locked, cut, good = scan("a.zip", "--jsonl").rows
    assert "password" in locked["error"] and "cut off" in cut["error"] and good["status"] == "ok"


@pytest.mark.parametrize("name", ["claim.zip!photos/cup.jpg", "claim.eml!cup.jpg", "claim.docx!word/media/image1.jpg"])
def test_reported_containers(scan, worked, shared, name):
    (row,) = scan(shared / "reported" / name.partition("!")[0], "--jsonl").rows
    assert (row["path"], row["width"]) == (str(shared / "reported" / name), 288)


def test_a_changed_container_is_scanned_again_only_for_its_changed_members(scan, worked, pictures):
    plain, red = pictures
    for second in plain, red:
        Path("a.zip").write_bytes(zipped({"a.png": plain, "b.png": second}))
        rows = scan("a.zip", "--jsonl", "--out", "out").rows
    assert rows[1]["verdict"] == "tampered" and worked == ["a.zip!a.png", "a.zip!b.png", "a.zip!b.png"]
    assert erase_files(Path("out"), ["a.zip"]).rows == 3


def test_the_same_member_in_a_second_container_is_reuse(scan, worked):
    Image.fromarray(astronaut()).save("door.jpg")
    for name in "first.zip", "second.zip":
        Path(name).write_bytes(zipped({"photos/door.jpg": Path("door.jpg").read_bytes()}))
        (row,) = scan(name, "--jsonl", "--out", "out").rows
    assert [one["other"]["path"] for one in row["findings"] if one["kind"] == "reuse"] == ["first.zip!photos/door.jpg"]


def test_a_scan_quotes_hidden_text_only_on_request(scan, worked):
    canvas = Canvas("a.pdf")
    canvas.drawString(100, 100, "Account 4711")
    canvas.rect(95, 95, 100, 20, fill=1)
    canvas.save()
    assert "4711" not in scan("a.pdf", "--out", "out").out
    assert "4711" in scan("a.pdf", "--out", "out", "--include-private").out
