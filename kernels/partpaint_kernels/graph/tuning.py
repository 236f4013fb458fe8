"""Times each launch of a plan, and finds each layer's fastest tile on this GPU."""

import itertools
import math
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from partpaint_kernels.device.driver import Device
from partpaint_kernels.device.launch import Launch
from partpaint_kernels.engine import Buffers
from partpaint_kernels.graph.network import Network
from partpaint_kernels.graph.tiles import Tile, best_tile, neighbours

REPEATS, MOST_SECONDS = 15, 0.005  # of one measurement
COPIES, SHORT_SECONDS = 16, 0.0005  # a short launch is repeated within its graph, whose own cost would hide it
LEAST_GAIN = 0.03  # less is noise


def run_time(device: Device, launches: list[Launch], seconds: float = 10 * MOST_SECONDS) -> float:
    """Milliseconds, as one graph."""
    replay, stop = device.capture(partial(device.enqueue, launches)), time.perf_counter() + seconds
    times = [device.milliseconds(replay)]
    while len(times) < REPEATS and time.perf_counter() < stop:
        times.append(device.milliseconds(replay))
    return statistics.median(times)


def launch_times(device: Device, launches: list[Launch], check: Callable[[], bool] = lambda: True) -> list[float]:
    """Each one's milliseconds, or infinity if `check` rejects the run's result. They must not share memory."""
    device.load(launches)
    first_times = []
    for launch in launches:
        started = time.perf_counter()
        first_times.append((device.milliseconds(partial(device.launch, launch)), time.perf_counter() - started))
    if not check():
        return [math.inf] * len(launches)

    def timed(launch: Launch, milliseconds: float, seconds: float) -> float:
        if seconds > MOST_SECONDS:
            return milliseconds
        copies = COPIES if seconds < SHORT_SECONDS else 1
        return run_time(device, [launch] * copies, MOST_SECONDS) / copies

    # Last first, since repeating a launch spoils the sums that later ones read.
    return [timed(launch, *first) for launch, first in zip(launches[::-1], first_times[::-1], strict=True)][::-1]


def fastest_tiles(network: Network, buffers: Buffers, is_right: Callable[[], bool], rounds: int) -> dict[str, Tile]:
    """By node. `buffers` holds a sample, and `is_right` judges its result: a tile can be very fast and wrong."""
    device, gemms = buffers.image.device, network.plan(buffers).gemms
    best = {name: best_tile(device.gpu, gemm) for name, gemm in gemms.items()}
    least = dict.fromkeys(best, math.inf)

    def attempt(tiles: dict[str, Tile]) -> None:
        """Every layer tries a tile in the same run."""
        launches = network.launches(buffers, tiles, reuse=False)
        buffers.painting[...] = np.full(buffers.painting.shape, np.nan, np.float32)
        for launch, milliseconds in zip(launches, launch_times(device, launches, is_right), strict=True):
            if launch.node in best and milliseconds < (1 - LEAST_GAIN) * least[launch.node]:
                best[launch.node], least[launch.node] = tiles[launch.node], milliseconds

    attempt(dict(best))
    for _ in range(rounds):
        near = itertools.zip_longest(*(neighbours(device.gpu, gemms[name], tile) for name, tile in best.items()))
        attempts = [{name: tile or best[name] for name, tile in zip(best, tiles, strict=True)} for tiles in near]
        device.load(launch for tiles in attempts for launch in network.plan(buffers, tiles).launches)  # in parallel
        for tiles in attempts:
            attempt(tiles)
    return best
