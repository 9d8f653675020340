"""Loads a server of its own, on loopback: are all answers right, is memory flat, does the health route answer?

python benchmarks/http_load.py [--model M] [--uploads 200] [--clients 8] [--max-queue 4]
"""

import argparse
import io
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np
import psutil
from PIL import Image
from skimage import data

from tamperlens import Analyzer

FLAT_GROWTH = 0.1


def photos() -> list[bytes]:
    """Three JPEGs of about 512 pixels a side, and each again with a part copied."""
    files = []
    for pixels in (data.astronaut(), data.coffee(), data.chelsea()):
        image = Image.fromarray(pixels)
        for _ in range(2):
            image.save(file := io.BytesIO(), "JPEG", quality=90)
            files.append(file.getvalue())
            image.paste(image.crop((150, 60, 280, 190)), (300, 150))
    return files


def is_right(answer: dict[str, Any], expected: dict[str, Any]) -> bool:
    def facts(record: dict[str, Any]) -> list[Any]:
        return [record["sha256"], record["verdict"], record["provenance"], [one["box"] for one in record["regions"]]]

    return facts(answer) == facts(expected) and abs(answer["score"] - expected["score"]) < 1e-4


def load(url: str, server: psutil.Process, model: str, uploads: int, clients: int) -> bool:
    files, analyzer = photos(), Analyzer(model)
    expected = [analyzer.analyze(file).to_dict() for file in files]
    client, done = httpx.Client(base_url=url, trust_env=False, timeout=300), threading.Event()
    memory: list[float] = []

    def upload(number: int) -> list[str]:
        """Sends one photo until it is analysed, as a client that honours Retry-After does."""
        index, outcomes = number % len(files), []
        while (answer := client.post("api/analyze", files={"file": files[index]})).status_code == 503:
            outcomes.append("503")
            time.sleep(float(answer.headers["Retry-After"]))
        memory.append(sum(process.memory_info().rss for process in (server, *server.children())) / 1e6)
        return [*outcomes, "right" if answer.is_success and is_right(answer.json(), expected[index]) else "wrong"]

    def watch_health() -> list[float]:
        delays = []
        while not done.wait(0.1):
            delays.append(client.get("api/health", timeout=5).raise_for_status().elapsed.total_seconds())
        return delays

    client.get("api/health").raise_for_status()
    start = time.perf_counter()
    with ThreadPoolExecutor(clients + 1) as pool:
        health = pool.submit(watch_health)
        try:
            counts = Counter(outcome for outcomes in pool.map(upload, range(uploads)) for outcome in outcomes)
        finally:
            done.set()
    seconds, delays = time.perf_counter() - start, 1000 * np.array(health.result())
    quarters = [float(np.median(quarter)) for quarter in np.array_split(memory, 4)]
    print(f"{uploads} uploads from {clients} clients in {seconds:.1f} s ({uploads / seconds:.1f} a second)")
    print(f"answers: {counts['right']} right, {counts['wrong']} wrong; {counts['503']} 503s, each retried")
    print(f"server memory, median of each quarter: {', '.join(f'{megabytes:.0f}' for megabytes in quarters)} MB")
    print(f"health: {len(delays)} answers, median {np.median(delays):.0f} ms, slowest {delays.max():.0f} ms")
    return not counts["wrong"] and quarters[3] <= quarters[1] * (1 + FLAT_GROWTH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--uploads", type=int, default=200)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--max-queue", default="4", help="Fewer than the clients, so that some meet a full queue.")
    given = parser.parse_args()
    command = ["-m", "tamperlens", "serve", "--port", "0", "--model", given.model, "--max-queue", given.max_queue]
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (greeting := server.stdout.readline()):
                sys.exit("The server did not start.")
            passed = load(greeting.split()[1], psutil.Process(server.pid), given.model, given.uploads, given.clients)
        finally:
            server.terminate()
    sys.exit(0 if passed else "FAILED: a wrong answer, or growing memory.")


if __name__ == "__main__":
    main()
