"""The transmit alone. `x` is float16 [N, H, W, C] and `known` [N, H / patch, W / patch]; the result is `source`."""

from functools import partial

import numpy as np

from partpaint.errors import needs_extra
from partpaint_bench.speed.cases import Contender


def cuda(x: np.ndarray, known: np.ndarray) -> Contender:
    """Listing, packing, searching and gathering."""
    with needs_extra("cuda"):
        from partpaint_kernels.device.driver import Device
        from partpaint_kernels.transmit import transmit_launches

    device = Device.current()
    features, moved = (device.empty(x.shape, x.dtype) for _ in range(2))
    cover, source = device.empty(known.shape, known.dtype), device.empty(known.shape, np.int32)
    launches = transmit_launches(features, cover, moved, source, device.empty, device.gpu)
    device.load(launches)
    replay = device.capture(partial(device.enqueue, launches))

    def run(_scratch: object = launches) -> np.ndarray:  # a graph holds only addresses
        features[...], cover[...] = x, known
        replay()
        return source.to_host()

    return Contender(run, True, partial(device.milliseconds, replay))


def compiled(x: np.ndarray, known: np.ndarray) -> Contender:
    """Only the product and the argmax: its cells are listed and scaled beforehand, and it gathers nothing."""
    import torch

    from partpaint_bench.speed.contenders.pytorch import in_a_graph, to_gpu

    cells, is_known = unit_cells(x, known).astype(np.float16), known[0].ravel() > 0
    arrays = np.ascontiguousarray(cells[:, ~is_known]), np.ascontiguousarray(cells[:, is_known])
    search = torch.compile(lambda queries, keys: (queries @ keys.mT).argmax(2), mode="max-autotune-no-cudagraphs")
    contender = in_a_graph(search, to_gpu(arrays), arrays)

    def run() -> np.ndarray:
        source = np.tile(np.arange(len(is_known)), (len(x), 1))
        source[:, ~is_known] = np.flatnonzero(is_known)[contender.run()]
        return source

    return contender._replace(run=run)


def unit_cells(x: np.ndarray, known: np.ndarray) -> np.ndarray:
    batch, height, width = known.shape
    cells = x.reshape(batch, height, x.shape[1] // height, width, -1).swapaxes(2, 3).reshape(batch, height * width, -1)
    return np.asarray(cells / np.linalg.norm(cells.astype(np.float32), axis=2, keepdims=True))
