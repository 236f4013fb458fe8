"""Many clients against `partpaint serve`, beside the same work in Python: `python -m partpaint_bench.service`."""

import http.client
import io
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

import click
import cv2
import numpy as np
import psutil
import skimage.data
from PIL import Image

from partpaint import Painter
from partpaint.cli import options
from partpaint.files.reading import decode_picture
from partpaint.files.writing import encode_picture
from partpaint.server.limits import Limits
from partpaint.server.traffic.workers import default_workers
from partpaint_bench.detail import disc

BOUNDARY = "partpaint-bench-5f1c9a7e"


@dataclass(frozen=True)
class Task:
    image: bytes
    mask: bytes


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float  # of the service and its clients together
    peak_bytes: int = 0
    busy: int = 0  # answers of 503


def make_tasks(count: int, height: int, width: int) -> list[Task]:
    """A different JPEG for each client, so that an answer which went astray shows. The hole is 2% of it."""

    def encoded(pixels: np.ndarray, kind: str) -> bytes:
        Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=90)
        return file.getvalue()

    photo = cv2.resize(skimage.data.coffee(), (width, height), interpolation=cv2.INTER_CUBIC)
    mask = encoded(disc(height, width, 0.02), "PNG")
    return [Task(encoded(np.roll(photo, index * width // count, 1), "JPEG"), mask) for index in range(count)]


def in_python(painter: Painter, task: Task) -> bytes:
    picture, mask = decode_picture(io.BytesIO(task.image), "image"), decode_picture(io.BytesIO(task.mask), "mask")
    encode_picture(file := io.BytesIO(), "result", "JPEG", painter.inpaint(picture.pixels, mask.pixels), picture)
    return file.getvalue()


def run_python(painter: Painter, tasks: list[Task], threads: int) -> Run:
    start, cpu_start = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(partial(in_python, painter), tasks))
    return Run(time.perf_counter() - start, time.process_time() - cpu_start)


@contextmanager
def serving(*arguments: str) -> Iterator[tuple[psutil.Popen, int]]:
    """The command in a process of its own, and its port."""
    command = [sys.executable, "-m", "partpaint", "serve", "--port", "0", *arguments]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (address := re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())):
                raise click.ClickException("the service did not start")
            yield process, int(address[1])
        finally:
            if process.poll() is None:
                process.terminate()


def client(port: int, rounds: int, task: Task, expected: bytes) -> int:
    """Asks until it has had `rounds` pictures, checks each, and returns how often it was told to wait."""
    part = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="%s"; filename="x"\r\n\r\n%s\r\n'.encode()
    body = part % (b"image", task.image) + part % (b"mask", task.mask) + f"--{BOUNDARY}--\r\n".encode()
    busy = 0
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        while rounds:
            connection.request(
                "POST", "/v1/inpaint", body, {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
            )
            response = connection.getresponse()
            answer = response.read()
            if response.status == 503:
                busy += 1
                time.sleep(int(response.headers["Retry-After"]))
            elif response.status == 200 and _same_picture(answer, expected):
                rounds -= 1
            else:
                raise click.ClickException(f"a client got a wrong answer, with status {response.status}")
    return busy


def run_service(process: psutil.Popen, port: int, rounds: int, tasks: list[Task], expected: list[bytes]) -> Run:
    def cpu_time() -> float:
        return time.process_time() + sum(process.cpu_times()[:2])

    start, cpu_start, peak = time.perf_counter(), cpu_time(), 0
    with ThreadPoolExecutor(len(tasks)) as pool:
        clients = [pool.submit(client, port, rounds, *pair) for pair in zip(tasks, expected, strict=True)]
        while wait(clients, 0.05).not_done:
            peak = max(peak, process.memory_info().rss)
    return Run(time.perf_counter() - start, cpu_time() - cpu_start, peak, sum(each.result() for each in clients))


def _same_picture(answer: bytes, expected: bytes) -> bool:
    """On a CPU the bytes are equal. On a GPU a batch rounds differently, inside the hole."""
    if answer == expected:
        return True
    ours, theirs = (np.asarray(Image.open(io.BytesIO(each)), np.int16) for each in (answer, expected))
    return ours.shape == theirs.shape and np.abs(ours - theirs).mean() < 0.05


@click.command(context_settings={"show_default": True})
@click.option("--size", "sizes", type=options.Numbers("WxH", "x"), multiple=True, default=["256x256", "1920x1080"])
@click.option("--clients", type=click.IntRange(1), default=64)
@click.option("--rounds", type=click.IntRange(1), default=4, help="Pictures for each client.")
@click.option("--queue", type=options.COUNT, default=Limits.queue, help="The service's. Below --clients, it overflows.")
@click.option("--backend", default="auto")
def main(sizes: tuple[tuple[int, int], ...], clients: int, rounds: int, queue: int, backend: str) -> None:
    """Inpaint JPEGs through the service, and in Python on one thread and on as many as the service has."""
    painter = Painter(backend=backend)
    click.echo(f"{painter.backend:28}{'pictures/s':>12}{'of the best':>13}{'CPU ms each':>13}{'503s':>7}{'peak MB':>9}")
    for width, height in sizes:
        tasks = make_tasks(clients, height, width)
        expected = [in_python(painter, task) for task in tasks]
        runs = {
            f"Python, {threads} at once": run_python(painter, tasks * rounds, threads)
            for threads in (1, default_workers(painter.backend))
        }
        best = min(run.seconds for run in runs.values())
        with serving("--backend", painter.backend, "--queue", str(queue)) as (process, port):
            client(port, 1, tasks[0], expected[0])
            for name in ("service", "service, again"):  # the second shows whether memory goes on growing
                runs[name] = run_service(process, port, rounds, tasks, expected)
        for name, run in runs.items():
            count, served = clients * rounds, f"{run.busy:7}{run.peak_bytes / 1e6:9.0f}" if run.peak_bytes else ""
            figures = f"{count / run.seconds:12.1f}{best / run.seconds:13.0%}{1000 * run.cpu_seconds / count:13.1f}"
            click.echo(f"{f'{width}x{height}':10}{name:18}{figures}{served}")


if __name__ == "__main__":
    main()
