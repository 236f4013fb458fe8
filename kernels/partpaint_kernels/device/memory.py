"""What owns GPU memory and pinned host memory."""

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np
from cuda.bindings import driver as cuda

from partpaint_kernels.device.context import Resource, call

if TYPE_CHECKING:
    from partpaint_kernels.device.driver import Device

POOL_KEEPS = 256 << 20  # bytes that stay reserved between calls


class Allocation(Resource):
    def __init__(self, device: "Device", size: int) -> None:
        super().__init__(device.context, device.context.call(cuda.cuMemAlloc, size), cuda.cuMemFree)
        self.device, self.address = device, int(self.handle)


class Pool:
    def __init__(self, ordinal: int) -> None:
        properties = cuda.CUmemPoolProps()
        properties.allocType = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = cuda.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = ordinal
        self.handle = call(cuda.cuMemPoolCreate, properties)
        threshold = cuda.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        call(cuda.cuMemPoolSetAttribute, self.handle, threshold, cuda.cuuint64_t(POOL_KEEPS))


class Pooled:
    """It goes back to the pool in stream order, after the work of each stream that may still read it."""

    def __init__(self, device: "Device", pool: Pool, size: int) -> None:
        address = int(device.context.call(cuda.cuMemAllocFromPoolAsync, size, pool.handle, device.stream))
        readers: dict[int | None, Any] = {}  # other streams, with what keeps each alive. None stands for any

        def release() -> None:
            if None in readers:
                call(cuda.cuCtxSynchronize)  # as freeing ordinary memory would
            else:
                for stream in filter(None, readers):
                    device.order(stream, device.stream)
            call(cuda.cuMemFreeAsync, address, device.stream)

        self.device, self.address, self.readers = device, address, readers
        device.context.release_with(self, release)


def pinned(device: "Device", size: int) -> np.ndarray:
    """Bytes on the host that the GPU copies directly, while the host goes on."""
    address = int(device.context.call(cuda.cuMemHostAlloc, size, 0))
    memory = (ctypes.c_ubyte * size).from_address(address)
    device.context.release_with(memory, lambda: cuda.cuMemFreeHost(address))
    return np.ctypeslib.as_array(memory)
