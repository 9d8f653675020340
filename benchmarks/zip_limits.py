"""Times `tamperlens scan` as it refuses ZIP files past each limit, with 1 GB of address space. Linux only.

python benchmarks/zip_limits.py
"""

import io
import json
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from tamperlens.photo import containers

CAP = 1_000_000_000


def zipped(names, megabytes=0, content=b"\x89PNG\r\n\x1a\n"):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            with archive.open(name, "w") as member:
                member.writelines([content, *[bytes(1_000_000)] * megabytes])
    return file.getvalue()


def archives():
    yield "200,000 members", zipped(f"{number}.png" for number in range(200_000))
    yield "a member of 600 MB", zipped(["a.png"], 600)
    yield "20 archives of 100 MB each", zipped([f"{n}.zip" for n in range(20)], content=zipped(["a.png"], 100))
    nested = zipped(["a.png"])
    for _ in range(containers.MAX_DEPTH):
        nested = zipped(["a.zip"], content=nested)
    yield "four levels", nested


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name, data in archives():
            (path := Path(folder, "a.zip")).write_bytes(data)
            started = time.monotonic()
            command = [sys.executable, "-m", "tamperlens", "scan", path, "--jsonl"]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run(
                command, capture_output=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
            )
            cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
            error = json.loads(done.stdout)["error"]
            print(f"{name}: {time.monotonic() - started:.2f} s, {cpu:.2f} s of CPU. {error}")


if __name__ == "__main__":
    main()
