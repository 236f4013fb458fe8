"""Lists and compiles all the kernels that the `cuda` backend can need for a model."""

from collections.abc import Iterable

import numpy as np

from partpaint.backends.gpu import SETTINGS, Buffers
from partpaint.model import cuda_file
from partpaint.model.file import Model
from partpaint.model.int8 import without_int8
from partpaint_kernels import cache, video
from partpaint_kernels.compiler.binaries import binaries, triton_version
from partpaint_kernels.device.array import copying
from partpaint_kernels.device.gpus import Gpu
from partpaint_kernels.device.launch import Variant
from partpaint_kernels.framing import Framing
from partpaint_kernels.graph.arena import Arena
from partpaint_kernels.graph.network import Network


def every_variant(model: Model, gpu: Gpu) -> list[Variant]:
    """The kernels for every window, batch and kind of picture, on any GPU of this architecture."""
    info, side, allocate = model.info, model.info.trained_size, Arena().allocate
    buffers = Buffers.allocate(allocate, (1, side, side), info.noise_shape(side, side), info.cell_size)
    framing, pixels = Framing(buffers, SETTINGS, gpu, allocate), allocate((1, 1, 1), np.uint8)
    launches = Network(without_int8(model)[0].proto, gpu).every_launch(buffers)
    launches += [*framing.cutting, *framing.after(True), *video.every_launch(allocate), copying(pixels, pixels)]
    return list(dict.fromkeys(launch.variant for launch in launches))


def build_kernels(model: Model, archs: Iterable[int]) -> cuda_file.Kernels:
    """It needs no GPU."""
    gpus = list(map(Gpu.any_of, archs))
    built = {gpu.arch: binaries(every_variant(model, gpu), gpu.arch) for gpu in gpus}
    by_arch = {arch: {key.name: each.to_bytes() for key, each in kernels.items()} for arch, kernels in built.items()}
    return cuda_file.Kernels(code_version(), triton_version(), by_arch)


def code_version() -> str:
    return f"{cache.code_version()} {SETTINGS}"
