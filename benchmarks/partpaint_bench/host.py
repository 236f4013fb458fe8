"""The host's share of a call on the `cuda` backend, against a driver that does nothing.

PYTHONPATH=tests python -m support.emulator --arch 90 --null -- python -m partpaint_bench.host
"""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import click
import cv2
import numpy as np

from partpaint import Painter
from partpaint.backends.gpu import GpuBackend
from partpaint_kernels.device.driver import Device

TURNS = 24  # more masks than are remembered
ROUNDS = 5  # cases take turns, so that a change in the machine's speed falls on all of them


def disc(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    """A tenth of the picture, anywhere within it."""
    radius, mask = round((0.1 * height * width / np.pi) ** 0.5), np.zeros((height, width), np.uint8)
    x, y = (int(random.integers(radius, side - radius)) for side in (width, height))
    return cv2.circle(mask, (x, y), radius, (255,), -1)


def strokes(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    mask = np.zeros((height, width), np.uint8)
    for _ in range(3):
        corners = random.integers(0, (width, height), (3, 2), np.int32)
        cv2.polylines(mask, [corners], False, (255,), int(random.integers(height // 50, height // 12)))
    return mask


def calls(painter: Painter) -> Iterator[tuple[str, Callable[[], object]]]:
    random, device = np.random.default_rng(0), Device.current()

    def call(shape: tuple[int, ...], draw: Any, turns: int, on_gpu: bool = False) -> Callable[[], object]:
        image: Any = random.integers(0, 256, (*shape, 3), np.uint8)
        masks = np.stack([draw(random, *shape[-2:]) for _ in range(turns * image[..., 0, 0, 0].size)])
        cycle, out = itertools.cycle(list(masks.reshape(turns, *shape))), None
        if on_gpu:
            image, out = device.staged(image), device.empty(image.shape, image.dtype)
        return lambda: painter.inpaint(image, next(cycle), out=out)

    yield "256 x 256, the same mask", call((256, 256), disc, 1)
    yield "256 x 256, a new mask", call((256, 256), disc, TURNS)
    yield "16 of 256 x 256, each with a new disc", call((16, 256, 256), disc, TURNS)
    yield "16 of 256 x 256, each with new strokes", call((16, 256, 256), strokes, TURNS)
    yield "1080p on the GPU, the same mask", call((1080, 1920), disc, 1, on_gpu=True)
    yield "1080p on the GPU, a new mask", call((1080, 1920), disc, TURNS, on_gpu=True)
    yield "1080p on the host, a new mask", call((1080, 1920), disc, TURNS)


@click.command()
@click.option("--seconds", type=click.FloatRange(0), default=2.0, show_default=True, help="Spent timing each case.")
def main(seconds: float) -> None:
    # No kernel runs, so there is no result to check. The tests check the same calls on the emulator.
    with mock.patch.object(GpuBackend, "_once"), Painter(backend="cuda") as painter:
        cases: dict[str, tuple[Callable[[], object], list[float]]] = {name: (call, []) for name, call in calls(painter)}
        for _, (call, times) in itertools.product(range(ROUNDS), cases.values()):
            for _ in range(TURNS):
                call()
            stop = time.perf_counter() + seconds / ROUNDS
            while (start := time.perf_counter()) < stop or not times:
                call()
                times.append(1000 * (time.perf_counter() - start))
    for name, (_, times) in cases.items():
        click.echo(f"{name:42} {statistics.median(times):8.3f} ms")


if __name__ == "__main__":
    main()
