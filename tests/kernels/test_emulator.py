"""Mistakes that are planted in a program must fail it under the emulator."""

import json
import sys
from pathlib import Path

import pytest

from support.commands import python

PROGRAM = """
from dataclasses import replace
import numpy as np
from cuda.bindings import driver as cuda
from partpaint_kernels.device.array import DeviceArray, Foreign, clearing
from partpaint_kernels.device.driver import Device
from partpaint_kernels.device.memory import pinned

device = Device.current()
array, host = device.empty((1000,), np.int32), np.ones(1000, np.int32)
launch = clearing(array)
device.load([launch])
binary = device._functions[launch.variant][1]

def clear(**arguments):
    device.launch(replace(launch, arguments=launch.arguments | arguments))

def at(address):
    return DeviceArray.dense(Foreign(address, device), (1000,), np.int32)

def captured(work, mode=0, flags=1):
    stream = cuda.cuStreamCreate(flags)[1]
    cuda.cuStreamBeginCapture(stream, cuda.CUstreamCaptureMode(mode))
    work(stream)
    print(cuda.cuStreamEndCapture(stream)[0].name)

with device.active():
    try:
        {}
        device.synchronize()
    except RuntimeError as error:  # as `auto` would
        print(error)
"""


def emulate(mistake, *options):
    command = ("-m", "support.emulator", "--arch", 87, *options, "--", sys.executable, "-c", PROGRAM.format(mistake))
    return python(*command, PYTHONPATH=str(Path(__file__).parents[1]))


def test_a_right_program_passes_and_is_counted(tmp_path):
    done = emulate("clear(); clear(); assert not array.to_host().any()", "--counts", tmp_path / "counts.json")
    assert done.returncode == 0 and not done.stdout, done.stderr
    counts = json.loads((tmp_path / "counts.json").read_text())
    assert counts["calls"]["cuLaunchKernelEx"] == 2
    assert counts["kernels"]["clear"] % (2 * 4) == 0 and counts["kernels"]["clear"] > 2 * 4 * 8  # warps, and stores


@pytest.mark.parametrize(
    ("mistake", "fault"),
    [
        pytest.param("clear(count=1001)", "clear: st.global.b32 uses global memory that is not", id="overrun"),
        pytest.param(
            "stale = at(array.address); del array, launch.arguments['target']; clear(target=stale)",
            "not allocated on this GPU", id="use after free",
        ),
        pytest.param(
            "other = cuda.cuStreamCreate(1)[1]; pooled = device.temporary((9,), np.int32); "
            "device.enqueue([clearing(pooled)], other); del pooled; device.trim(); cuda.cuStreamSynchronize(other)",
            "global memory that is not allocated", id="freed before another stream has run",
        ),
        pytest.param("clear(target=at(host.ctypes.data))", "clear_param_0 is 0x", id="host pointer as an argument"),
        pytest.param("clear(target=at(array.address + 2), count=9)", "misaligned", id="misaligned argument"),
        pytest.param("cuda.cuMemsetD8(array.address, 0, 1)", "cuMemsetD8: this driver call is not", id="unknown call"),
        pytest.param(
            "device._functions.clear(); cubin = binary.cubin.replace(b'shl.b32', b'sad.b32'); "
            "device.prebuilt[launch.variant.name] = binary._replace(cubin=cubin); clear()",
            "sad.b32: this instruction is not emulated", id="unknown instruction",
        ),
    ],
)  # fmt: skip
def test_a_mistake_fails_the_run_even_if_the_program_catches_it(mistake, fault):
    done = emulate(mistake)
    assert done.returncode == 1 and fault in done.stderr and "Traceback" not in done.stderr, done.stderr


def test_capture_refuses_what_the_driver_refuses():
    works = (
        "lambda stream: cuda.cuStreamSynchronize(stream)",
        "lambda stream: cuda.cuCtxSynchronize(), mode=2",
        "lambda stream: cuda.cuMemAlloc(16)",
        "lambda stream: cuda.cuMemcpyDtoHAsync(host.ctypes.data, array.address, 4, stream), mode=2",
        "lambda stream: cuda.cuMemcpyDtoDAsync(array.address, array.address + 8, 4, 0), flags=0",
        "lambda stream: cuda.cuMemAlloc(16), mode=2",  # which the relaxed mode allows
    )
    done = emulate("; ".join(f"captured({work})" for work in works))
    assert done.stdout.split() == ["CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"] * 5 + ["CUDA_SUCCESS"], done.stderr


def test_work_is_done_only_when_it_is_waited_for():
    steps = (
        "staged = pinned(device, 4000); staged[:] = 1; device.upload(array.address, staged.ctypes.data, 4000)",
        "staged[:] = 2; device.download(staged.ctypes.data + 8, array.address, 4); staged[8] = 3; print(staged[8])",
        "device.synchronize(); print(staged[8])",
    )
    assert emulate("; ".join(steps)).stdout.split() == ["3", "2"]
