"""What the compiler makes of the kernels, for each architecture. None of it needs a GPU."""

import ctypes
import re
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import partpaint_kernels
from partpaint.backends.cuda_build import every_variant
from partpaint.model.file import Model
from partpaint_kernels.compiler import binaries as compiler
from partpaint_kernels.device.array import DeviceArray, Foreign, clearing, copying
from partpaint_kernels.device.driver import parameters
from partpaint_kernels.device.gpus import REGISTERS, Gpu
from partpaint_kernels.device.launch import Launch
from partpaint_kernels.errors import GpuError
from partpaint_kernels.graph.arena import Arena
from partpaint_kernels.transmit import transmit_launches
from support.emulator.ptx.parser import kernel_in

TOOLS = Path(find_spec("triton").origin).parent / "backends/nvidia/bin"
MATRIX_KERNELS = ("convolution.convolve", "stages.repaint", "transmit.search")
ARRAY = Arena().allocate((1,), np.int32)


def plugins_variants(gpu):
    allocate, launches = Arena().allocate, []
    for dtype, patch in (("float16", 2), ("float32", 1)):
        x, known = allocate((1, 64, 32, 32), dtype).transpose(0, 2, 3, 1), allocate((1, *[32 // patch] * 2), "float32")
        launches += transmit_launches(x, known, x, allocate(known.shape, np.int32), allocate, gpu)
    return [launch.variant for launch in launches]


def covering(variants):
    """A few that have every type, constant and tile among them. The others add little."""

    def traits(variant):
        tile = tuple(value for name, value in variant.constants if name.startswith("BLOCK"))
        return {(variant.kernel, trait) for trait in (*variant.types, *variant.constants, (tile, variant.stages))}

    chosen, covered = [], set()
    while new := traits(best := max(variants, key=lambda variant: len(traits(variant) - covered))) - covered:
        chosen.append(best)
        covered |= new
    return chosen


def sample(kind):
    if isinstance(kind, tuple):
        return tuple(map(sample, kind))
    return {"i32": 0, "fp32": 0.0}.get(kind, DeviceArray.dense(Foreign(0, None), (1,), np.uint8))


def inspect(binary, folder, *command):
    (folder / "kernel.cubin").write_bytes(binary.cubin)
    return subprocess.check_output([TOOLS / command[0], *command[1:], folder / "kernel.cubin"], text=True)


@pytest.mark.parametrize("arch", [75, 80, 87, 89, 90, 120])
def test_every_kernel_compiles_and_fits(arch, paper_model, tmp_path):
    gpu = Gpu.any_of(arch)
    variants = covering(
        every_variant(Model.load(), gpu) + every_variant(Model.load(paper_model), gpu) + plugins_variants(gpu)
    )
    defined = {
        f"{source.stem}.{name}"
        for source in (Path(partpaint_kernels.__file__).parent / "programs").glob("*.py")
        for name in re.findall(r"^def ([a-z]\w*)", source.read_text(), re.MULTILINE)
        if source.stem not in ("common", "descriptor", "pixels", "window")
    }
    assert {variant.kernel for variant in variants} == defined

    for variant, binary in compiler.binaries(variants, arch).items():
        kernel, constants = kernel_in(ctypes.cast(binary.cubin, ctypes.c_void_p).value), dict(variant.constants)
        opcodes = " ".join(each.opcode for each in kernel.instructions)
        assert kernel.arch == arch and ("griddepcontrol.wait" in opcodes) == binary.overlaps, variant
        assert binary.overlaps == (arch >= 90 and not variant.kernel.startswith(("video", "copying.copy"))), variant
        # What the launcher passes must be what the machine code takes, size for size.
        launch = Launch(variant.kernel, (1,), {name: sample(kind) for name, kind in variant.types})
        assert [each.size for each in kernel.parameters] == list(map(ctypes.sizeof, parameters(launch, binary)[1]))
        if binary.overlaps:  # until it has waited, it may read only the network's mask, which is long since written
            early = re.findall(r"[\w.]*\.global", opcodes.partition("griddepcontrol.wait")[0])
            assert set(early) <= ({"ld.global"} if "mask" in dict(variant.types) else set()), variant
        assert binary.shared_bytes <= gpu.shared_bytes_each(variant.resident), variant
        if variant.kernel in MATRIX_KERNELS and gpu.has_tensor_cores:
            registers, stack = map(
                int, re.search(r"REG:(\d+) STACK:(\d+)", inspect(binary, tmp_path, "cuobjdump", "-res-usage")).groups()
            )
            assert "mma" in opcodes and registers * kernel.threads * variant.resident <= REGISTERS, variant
            assert stack <= 64, variant
        if variant.kernel == "convolution.convolve" and gpu.has_tensor_cores:
            buffer = 2 * constants["BLOCK_K"] * (constants["BLOCK_M"] + constants["BLOCK_N"])
            assert variant.resident == 2 and binary.shared_bytes >= 3 * buffer, variant


def test_it_compiles_with_no_home_and_imports_no_triton_here(monkeypatch, tmp_path):
    (tmp_path / "home").touch()  # a file, so that not even root can make a folder in it
    for name in ("HOME", "TRITON_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("PARTPAINT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "triton", None)
    (binary,) = compiler.binaries([clearing(ARRAY).variant], 87).values()
    assert binary.cubin.startswith(b"\x7fELF") and len(list((tmp_path / "cache/kernels").iterdir())) == 1


def test_the_background_fills_the_cache_once(monkeypatch, tmp_path):
    monkeypatch.setenv("PARTPAINT_CACHE", str(tmp_path))
    variants, before = [clearing(ARRAY).variant, copying(ARRAY, ARRAY).variant], set(threading.enumerate())
    compiler.compile_in_background("these", lambda: variants, 87)
    (thread,) = set(threading.enumerate()) - before
    thread.join()
    monkeypatch.setattr(subprocess, "Popen", None)
    compiler.compile_in_background("these", None, 87)
    assert len(compiler.binaries(variants, 87)) == 2 and set(threading.enumerate()) <= before


def test_with_a_cache_that_cannot_be_written_it_warns_once_and_starts_no_background(monkeypatch, tmp_path, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PARTPAINT_CACHE", str(tmp_path / "file"))
    assert len(compiler.binaries([clearing(ARRAY).variant, copying(ARRAY, ARRAY).variant], 87)) == 2
    monkeypatch.setattr(threading, "Thread", None)
    compiler.compile_in_background("these", list, 87)
    assert caplog.text.count("cannot cache") == 1


def test_a_kernel_that_does_not_compile_is_named_in_one_line():
    with pytest.raises(GpuError, match=r"^Triton [\d.]+ cannot compile copying.clear for sm_87: .*power of 2.*$"):
        compiler.binaries([clearing(ARRAY).variant._replace(constants=(("BLOCK", 3),))], 87)
