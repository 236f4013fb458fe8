"""Times each launch of a plan, and finds each convolution's fastest tile on this GPU."""

import itertools
import math
import statistics
from collections.abc import Callable
from functools import partial

import numpy as np

from partpaint_kernels.device.driver import Device
from partpaint_kernels.device.launch import Launch
from partpaint_kernels.engine import Buffers
from partpaint_kernels.graph.network import Network
from partpaint_kernels.graph.tiles import Tile, neighbours, tile_by_rule

ROUNDS = 2  # each tries the neighbours of the best so far
REPEATS = 31
LEAST_GAIN = 0.03  # less is noise


def run_time(device: Device, launches: list[Launch]) -> float:
    """Milliseconds, as one graph."""
    device.load(launches)
    replay = device.capture(partial(device.enqueue, launches))
    return statistics.median(device.milliseconds(replay) for _ in range(REPEATS))


def launch_times(device: Device, launches: list[Launch]) -> list[float]:
    """What each adds to those before it. It cannot be timed alone, since later ones reuse its inputs' memory."""
    return np.diff([0, *(run_time(device, launches[: count + 1]) for count in range(len(launches)))]).tolist()


def fastest_tiles(network: Network, buffers: Buffers, is_right: Callable[[], bool]) -> dict[str, Tile]:
    """By node. `buffers` holds a sample, and `is_right` judges its result: a tile can be very fast and wrong."""
    device, products = network.device, network.plan(buffers).products
    best = {name: tile_by_rule(device.gpu, product) for name, product in products.items()}
    least = dict.fromkeys(best, math.inf)

    def attempt(tiles: dict[str, Tile]) -> None:
        """Every convolution tries a tile in the same run."""
        launches = network.launches(buffers, tiles)
        buffers.painting[...] = np.full(buffers.painting.shape, np.nan, np.float32)
        times = launch_times(device, launches)
        if is_right():
            for launch, time in zip(launches, times, strict=True):
                if launch.node in best and time < (1 - LEAST_GAIN) * least[launch.node]:
                    best[launch.node], least[launch.node] = tiles[launch.node], time

    attempt(dict(best))
    for _ in range(ROUNDS):
        near = [neighbours(device.gpu, products[name], tile) for name, tile in best.items()]
        for tiles in itertools.zip_longest(*near):
            attempt({name: tile or best[name] for name, tile in zip(best, tiles, strict=True)})
    return best
