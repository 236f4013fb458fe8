"""Loading and launching kernels."""

import ctypes
from dataclasses import dataclass
from functools import partial

from support.emulator import Fault
from support.emulator.driver.gpus import GPUS
from support.emulator.driver.handles import (
    Int,
    Word,
    current_context,
    lookup,
    new_handle,
    own_stream,
    put,
)
from support.emulator.driver.memory import heap
from support.emulator.driver.streams import Context
from support.emulator.ptx import executor
from support.emulator.ptx.parser import Kernel, kernel_in

DEFAULT_SHARED_BYTES = 48 << 10  # a kernel must ask for more


@dataclass
class Function:
    context: Context
    kernel: Kernel
    shared_limit: int = DEFAULT_SHARED_BYTES


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3), ("block", ctypes.c_uint * 3), ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_uint64), ("attributes", ctypes.c_uint64), ("attribute_count", ctypes.c_uint),
    )  # fmt: skip


def cuModuleLoadData(module: Word, image: Word) -> str | None:
    if (kernel := kernel_in(image)) is None:
        return "INVALID_IMAGE"
    if kernel.arch != current_context().arch:
        return "NO_BINARY_FOR_GPU"
    put(module, new_handle(Function(current_context(), kernel)))
    return None


def cuModuleGetFunction(function: Word, module: Word, name: Word) -> None:
    if (wanted := ctypes.string_at(name).decode()) != lookup(module, Function).kernel.name:
        raise Fault(f"the module has no kernel {wanted}", "NOT_FOUND")
    put(function, module)


def cuFuncSetAttribute(function: Word, attribute: Int, value: Int) -> None:
    if attribute != 8:  # the most dynamic shared memory
        raise Fault(f"function attribute {attribute} is not emulated", "NOT_SUPPORTED")
    if value > GPUS[lookup(function, Function).context.arch].block_shared_bytes:
        raise Fault(f"a block cannot have {value} bytes of shared memory on this GPU")
    lookup(function, Function).shared_limit = value


def cuLaunchKernelEx(config: Word, function: Word, parameters: Word, extra: Word) -> None:
    launch, loaded = LaunchConfig.from_address(config), lookup(function, Function)
    kernel, grid, stream = loaded.kernel, tuple(launch.grid), own_stream(launch.stream)
    if extra:
        raise Fault("packed parameters are not emulated", "NOT_SUPPORTED")
    if loaded.context is not stream.context:
        raise Fault(f"{kernel.name} was loaded in another context", "INVALID_HANDLE")
    if not all(grid) or grid[0] >= 2**31 or max(grid[1:]) > 65535 or tuple(launch.block) != (kernel.threads, 1, 1):
        raise Fault(f"{kernel.name} cannot run on a grid of {grid} blocks of {tuple(launch.block)} threads")
    if launch.shared_bytes > loaded.shared_limit:
        raise Fault(f"{kernel.name} has not asked for {launch.shared_bytes} bytes of shared memory")
    if launch.attribute_count:
        # The one attribute known is programmatic dependent launch, which is safe only in a kernel that waits.
        if (launch.attribute_count, ctypes.c_int.from_address(launch.attributes).value) != (1, 6):
            raise Fault("these launch attributes are not emulated", "NOT_SUPPORTED")
        if not any(each.opcode == "griddepcontrol.wait" for each in kernel.instructions):
            raise Fault(f"{kernel.name} may start early, but never waits for the kernel before it")

    arguments, places = {}, (ctypes.c_uint64 * len(kernel.parameters)).from_address(parameters)
    for parameter, place in zip(kernel.parameters, places, strict=True):
        arguments[parameter.name] = ctypes.string_at(place, parameter.size)
        address = int.from_bytes(arguments[parameter.name], "little")
        if parameter.is_pointer and address and heap.ordinal_of(address) != stream.context.ordinal:
            raise Fault(f"{parameter.name} is {address:#x}, which is not allocated on this GPU")
    stream.enqueue(partial(executor.run, kernel, grid, launch.shared_bytes, arguments, stream.context.ordinal))
