"""What planning and compiling need to know of a GPU."""

from typing import NamedTuple

from partpaint_kernels.errors import GpuError

REGISTERS = 1 << 16  # on an SM
RESERVED_BYTES = 1 << 10  # of an SM's shared memory, for each block on it
# The most shared memory that a block may have, in KB, by compute capability.
SHARED_KB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 110: 227, 120: 99, 121: 99}


class Gpu(NamedTuple):
    arch: int  # 87 for sm_87
    sms: int  # it decides which kernels a plan picks, but never which there are to pick from
    shared_bytes: int  # the most that one block may have

    @classmethod
    def any_of(cls, arch: int) -> "Gpu":
        if arch not in SHARED_KB:
            raise GpuError(f"there are no kernels for sm_{arch}: choose from {', '.join(map(str, SHARED_KB))}")
        return cls(arch, 1, SHARED_KB[arch] << 10)

    @property
    def has_tensor_cores(self) -> bool:
        """That Triton uses. It has dropped those of sm_75."""
        return self.arch >= 80

    def shared_bytes_each(self, resident: int) -> int:
        """For each of so many blocks on one SM."""
        return (self.shared_bytes + RESERVED_BYTES) // resident - RESERVED_BYTES

    def stages_for(self, buffers: int) -> int:
        """Triton's `num_stages` for so many shared-memory buffers. With `mma.sync`, its last stage is in registers."""
        return buffers if 90 <= self.arch < 120 or not self.has_tensor_cores else buffers + 1
