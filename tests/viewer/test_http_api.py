import http.client
import io
import json
import multiprocessing
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from PIL import Image
from pydantic import TypeAdapter

from tamperlens import Analyzer
from tamperlens.errors import UsageError
from tamperlens.results import Result
from tamperlens.viewer.guard import listen
from tamperlens.viewer.models import Models

TOKEN = "a-long-enough-token"


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def post(client, make_photo):
    def send(url, file=None, headers=None, **fields):
        files = {"file": ("é.jpg", make_photo() if file is None else file)}
        return client.post(f"{url}api/analyze", files=files, data=fields, headers=headers)

    return send


def test_the_answer_is_the_json_form_and_fits_the_published_schema(serve, post, client, make_photo, toy_model):
    url = serve()
    answer = post(url).json()
    assert answer == Analyzer(toy_model).analyze(make_photo()).to_dict() | {"path": "é.jpg"}
    assert answer["verdict"] == "tampered"
    assert TypeAdapter(Result).validate_python(answer).to_dict() == answer
    published = client.get(f"{url}openapi.json").json()
    result = published["components"]["schemas"]["Result"]
    assert list(result["properties"]) == result["required"] == list(answer)
    assert set(published["paths"]) == {"/api/analyze", "/api/health"}
    assert client.get(f"{url}docs").status_code == 404


def test_bad_files_and_wrong_calls_name_the_cause(serve, post, client, make_photo, toy_model):
    url = serve()
    for file, cause in ((b"", "empty"), (make_photo()[:3000], "cut off"), (b"plain words", "not an image")):
        answer = post(url, file)
        assert (answer.status_code, answer.json()["status"], answer.json()["false_alarm_rate"]) == (422, "error", 0.02)
        assert cause in answer.json()["error"]
    for answer, cause in (
        (client.post(f"{url}api/analyze", content=make_photo()), "`file`"),
        (post(url, page="0"), "`page`"),
        (post(url, model=str(toy_model)), "Unknown model"),  # a request may not name a path
    ):
        assert answer.status_code == 400
        assert cause in answer.json()["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "example.test"}, 403),
        ({"Host": "127.0.0.1.example.test"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:81", "Origin": "http://localhost:82"}, 403),
        ({"Host": "localhost:81", "Origin": "http://localhost:81"}, 200),
        ({"Host": "[::1]:81"}, 200),
    ],
)
def test_a_foreign_host_or_origin_is_refused(serve, post, client, headers, status):
    url = serve()
    assert post(url, headers=headers).status_code == client.get(url, headers=headers).status_code == status


def test_with_a_token_any_host_may_upload_but_only_with_it(serve, post, client):
    url, bearer = serve(token=TOKEN), {"Authorization": f"Bearer {TOKEN}"}
    assert post(url).status_code == post(url, headers={"Authorization": "Bearer é".encode()}).status_code == 401
    assert post(url, headers=bearer | {"Host": "example.test"}).status_code == 200
    assert post(url, headers=bearer | {"Origin": "http://example.test"}).status_code == 403
    assert client.get(f"{url}api/health").json()["status"] == "ok"


def test_listening_needs_a_sound_token_and_a_free_port(monkeypatch):
    with listen("127.0.0.1", 0, None) as taken, pytest.raises(UsageError, match="another --port"):
        listen("127.0.0.1", taken.getsockname()[1], None)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("bound before the check"))
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(UsageError, match="needs a token"):
            listen(host, 0, None)
    for token in ("", "short"):
        with pytest.raises(UsageError, match="at least 16"):
            listen("0.0.0.0", 0, token)


def test_a_large_upload_is_refused_whether_or_not_it_declares_its_length(serve, post, client):
    url = serve(upload_mb=0.1)
    assert post(url, bytes(200_000)).status_code == 413
    chunks = [b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', *[bytes(50_000)] * 4]
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    answer = client.post(f"{url}api/analyze", content=iter(chunks), headers=headers)
    assert answer.status_code == 413
    assert "0.1 MB" in answer.json()["error"]
    assert post(url).status_code == 200


def test_a_full_queue_gives_503_while_health_answers(serve, post, client, toy_model):
    models, started, release = Models([str(toy_model)], 0.02), threading.Event(), threading.Event()
    load = models.load
    models.load = lambda name: (started.set(), release.wait(60), load(name))[-1]
    url = serve(models, queue=1)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(post, url)
        assert started.wait(60)
        busy, health = post(url, bytes(3_000_000)), client.get(f"{url}api/health")
        release.set()
    assert (busy.status_code, busy.headers["Retry-After"], health.status_code) == (503, "1", 200)
    assert held.result().status_code == post(url).status_code == 200


def test_a_stalled_upload_gives_up_its_place(serve, post):
    url = httpx.URL(serve(queue=1, stall_seconds=1))
    connection = http.client.HTTPConnection(url.host, url.port, timeout=60)
    headers = {"Content-Length": "1000", "Content-Type": "multipart/form-data; boundary=b"}
    connection.request("POST", "/api/analyze", b"--b\r\n", headers)
    assert connection.getresponse().status == 408
    connection.close()
    assert post(url).status_code == 200


def test_an_upload_that_trickles_gives_up_its_place(serve, post):
    url = httpx.URL(serve(queue=1, upload_seconds=1))
    connection = http.client.HTTPConnection(url.host, url.port, timeout=60)
    headers = {"Content-Length": "400", "Content-Type": "multipart/form-data; boundary=b"}
    connection.request("POST", "/api/analyze", b"--b\r\n", headers)
    while not select.select([connection.sock], [], [], 0.3)[0]:
        connection.send(b"x")
    answer = connection.getresponse()
    assert (answer.status, json.load(answer)["error"]) == (408, "The upload took more than 1 s.")
    connection.close()
    assert post(url).status_code == 200


def test_a_form_with_two_files_is_refused(serve, client, make_photo):
    answer = client.post(f"{serve()}api/analyze", files=[("file", make_photo()), ("file", make_photo(edited=False))])
    assert answer.status_code == 400 and "one photo" in answer.json()["error"]


def test_a_crash_costs_one_answer(serve, post, toy_model):
    models = Models([str(toy_model)], 0.02)
    url, call = serve(models), models.worker.call

    def sabotaged(*arguments, seconds):
        if seconds:
            multiprocessing.active_children()[0].kill()
        return call(*arguments, seconds=seconds)

    models.worker.call = sabotaged
    answer = post(url)
    assert (answer.status_code, answer.json()["model"]) == (422, "toy") and "crashed" in answer.json()["error"]
    models.worker.call = call
    assert post(url).json()["verdict"] == "tampered"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's memory")
def test_a_lack_of_memory_gives_the_error_row_that_scan_gives(serve, post):
    url = serve()
    assert post(url).status_code == 200
    worker = psutil.Process(multiprocessing.active_children()[0].pid)
    worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + 50_000_000,) * 2)
    Image.new("RGB", (8000, 8000)).save(large := io.BytesIO(), "JPEG")
    answer = post(url, large.getvalue())
    assert (answer.status_code, answer.json()["error"]) == (422, "There was not enough memory for this file.")
    assert post(url).status_code == 200


def test_clients_at_once_each_get_their_own_answer_or_503(serve, post, make_photo):
    url, files = serve(queue=3), [make_photo(edited=False), make_photo()]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda number: post(url, files[number % 2]), range(32)))
    assert {answer.status_code for answer in answers} in ({200}, {200, 503})
    for number, answer in enumerate(answers):
        assert answer.status_code == 503 or answer.json()["verdict"] == ("no_evidence", "tampered")[number % 2]


def test_an_upload_is_not_kept(serve, post, make_photo, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    url = serve(queue=1)
    assert post(url, make_photo() + bytes(3_000_000)).status_code == 200  # large enough to be spooled to disk
    while post(url).status_code == 503:  # until the first request has wound up
        time.sleep(0.01)
    assert not list(tmp_path.iterdir())
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


def test_the_command_serves_on_loopback_and_stops_quietly(post, toy_model):
    command = [sys.executable, "-m", "tamperlens", "serve", "--port", "0", "--model", str(toy_model)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[1]
            assert url.startswith("http://127.0.0.1:")
            assert json.loads(post(url).text)["verdict"] == "tampered"
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=60)[1]
