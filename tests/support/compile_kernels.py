"""Compiles the kernels for one target and checks the result: `python -m support.compile_kernels ARCH PAPER.onnx [all]`.

It runs apart from the tests, whose Triton may be in interpreter mode.
"""

import ctypes
import re
import sys

import numpy as np

from partpaint.framing import jobs
from partpaint.framing.device import FramingOnDevice
from partpaint.framing.windows import Layout
from partpaint.model.file import Model
from partpaint.video import resampling
from partpaint_kernels.device.compiler import binaries, compile_variant
from partpaint_kernels.device.driver import parameters
from partpaint_kernels.device.launch import Gpu
from partpaint_kernels.engine import Buffers
from partpaint_kernels.graph.network import Network
from partpaint_kernels.transmit import transmit_launches
from support.interpreter import InterpretedDevice

GPUS = {
    75: Gpu(75, 40, 64 << 10),  # T4
    80: Gpu(80, 108, 163 << 10),  # A100
    87: Gpu(87, 16, 163 << 10),  # Jetson AGX Orin
    89: Gpu(89, 128, 99 << 10),  # RTX 4090
    90: Gpu(90, 132, 227 << 10),  # H100
    120: Gpu(120, 170, 99 << 10),  # RTX 5090
}
MATRIX_KERNELS = ("convolution.convolve", "stages.repaint", "transmit.search")


def all_launches(gpu, paper):
    device = InterpretedDevice(gpu)
    device.interpret = lambda launch: None
    launches = []
    for model, batch in ((Model.load(), 1), (Model.load(), 16), (Model.load(paper), 1)):
        info, side = model.info, model.info.trained_size
        buffers = Buffers.allocate(device, (batch, side, side), info.noise_shape(side, side), info.cell_size)
        launches += Network(model.proto, device).launches(buffers)
    for dtype, channels, radius in (("uint8", 3, 150), ("uint16", 1, 150), ("float16", 3, 9), ("float64", 3, 150)):
        hole, info = np.zeros((512, 512), np.uint8), Model.load().info
        hole[256 - radius : 256 + radius, 256 - radius : 256 + radius] = 255
        (frame,) = next(jobs.fill(np.zeros((512, 512, channels), dtype), hole, Layout.of(info), 0))
        size = frame.stencil.size
        buffers = Buffers.allocate(device, (1, *size), info.noise_shape(*size), info.cell_size)
        framing = FramingOnDevice(frame, buffers, 0, device.empty((2,), np.int32))
        framing.cut(frame)
        framing.paste(frame)
    for dtype, light in (("uint8", resampling.Light(1.0, np.zeros((4, 4, 3)), 2)), ("float16", None)):
        pixels, region = device.empty((8, 8, 3), dtype), light and resampling.Region(np.ones((8, 8), np.uint8))
        resampling.shrink(pixels, 2, 4)
        resampling.draw(pixels, pixels, np.eye(3), region, light)
    for dtype, patch in (("float16", 2), ("float32", 1)):  # as the TensorRT plugin launches them
        x, known = (
            device.empty((1, 64, 32, 32), dtype).transpose(0, 2, 3, 1),
            device.empty((1, *[32 // patch] * 2), "float32"),
        )
        launches += transmit_launches(x, known, x, device.empty(known.shape, np.int32), device.empty, gpu)
    return launches + device.launched


def traits(launch):
    """What a launch makes the compiler do. Launches that share all their traits with others add little."""
    numeric = ("FIRST", "SECOND", "OUTPUTS", "CHANNELS", "INPUTS")
    tile = tuple(value for name, value in launch.variant.constants if name.startswith("BLOCK"))
    given = [(name, value) for name, value in launch.variant.constants if name not in numeric]
    return {(launch.kernel, trait) for trait in (*launch.variant.types, *given, (tile, launch.stages))}


def main(arch, paper, everything=False):
    gpu = GPUS[int(arch)]
    launches = list({launch.variant: launch for launch in all_launches(gpu, paper)}.values())
    if not everything:
        chosen, covered = [], set()
        while new := max((traits(launch) - covered for launch in launches), key=len):
            chosen.append(next(launch for launch in launches if new <= traits(launch)))
            covered |= new
        launches = chosen
    built = binaries([launch.variant for launch in launches], gpu.arch)
    for launch in launches:
        binary, compiled = built[launch.variant], compile_variant(launch.variant, gpu.arch)
        ptx = compiled.asm["ptx"]
        assert binary.cubin.startswith(b"\x7fELF") and binary.shared_bytes <= gpu.shared_bytes, launch.variant
        assert not compiled.metadata.global_scratch_size and compiled.metadata.num_warps == launch.warps
        # What the launcher passes must be what the machine code takes, size for size.
        declared = re.findall(r"\.param \.[a-z](\d+)", re.search(r"\.entry.*?\)", ptx, re.DOTALL)[0])
        assert [int(bits) // 8 for bits in declared] == list(map(ctypes.sizeof, parameters(launch, binary)[1])), (
            launch.variant
        )
        if launch.kernel in MATRIX_KERNELS and gpu.arch >= 80:
            assert "mma" in ptx, launch.variant
        assert ("griddepcontrol.wait" in ptx) == bool(launch.constants.get("OVERLAP")), launch.variant
    print(*sorted({launch.kernel for launch in launches}))
    print(len(launches), "variants compiled for", gpu, file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
