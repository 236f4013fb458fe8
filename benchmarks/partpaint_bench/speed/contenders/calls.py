"""The product as users call it."""

import itertools
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from partpaint import Painter, PartPaintError
from partpaint_bench.speed.cases import Contender

MOVES = 8  # more masks than are remembered


def inpaint(path: Path, backend: str, picture: np.ndarray, hole: np.ndarray, moving: bool) -> Contender:
    """A moving hole is nicked in another place each time, so that no plan is reused."""
    painter, holes = Painter(path, backend), [hole.copy() for _ in range(MOVES if moving else 1)]
    for each, place in zip(holes[1:], np.flatnonzero(hole), strict=False):
        each.flat[place] = False
    turns = itertools.cycle(holes)
    return Contender(lambda: painter.inpaint(picture, next(turns)), backend != "cpu")


def inpaint_resident(path: Path, backend: str, picture: np.ndarray, hole: np.ndarray) -> Contender:
    """From a GPU array to another. Its time on the device is the whole call, host work included."""
    painter = Painter(path, backend)
    from partpaint_kernels.device.driver import Device

    device = Device.current()
    resident, out = (device.empty(picture.shape, picture.dtype) for _ in range(2))
    resident[...] = picture

    def paint() -> Any:
        return painter.inpaint(resident, hole, out=out)

    return Contender(lambda: paint().to_host(), True, lambda: device.milliseconds(paint))


def outpaint(path: Path, backend: str, picture: np.ndarray, side: int) -> Contender:
    painter = Painter(path, backend)
    return Contender(lambda: painter.outpaint(picture, side, side), backend != "cpu")


def process(arguments: list[Any], on_gpu: bool = False) -> Contender:
    def run() -> str:
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
        if done.returncode:
            raise PartPaintError(done.stderr.strip().splitlines()[-1].removeprefix("Error: "))
        return done.stdout

    return Contender(run, on_gpu)
