"""An emulated NVIDIA GPU: a stand-in for libcuda that runs the PTX inside each cubin.

    PYTHONPATH=tests python -m support.emulator --arch 87 -- COMMAND...

`driver/` answers the CUDA driver API, and `ptx/` executes kernels. Whatever either does not know is an error.
It shows nothing of timing, of races between threads, or of what ptxas makes of the PTX.
"""

import os
from dataclasses import dataclass
from pathlib import Path


class Fault(Exception):
    """The program did what a GPU would refuse or would get silently wrong, or what the emulator does not know."""

    def __init__(self, message: str, status: str = "INVALID_VALUE") -> None:
        super().__init__(message)
        self.status = status  # a CUresult, without its CUDA_ERROR_


@dataclass(frozen=True)
class Settings:
    """They reach the command's processes through the environment."""

    archs: tuple[int, ...]  # of each GPU
    null: bool  # launches, copies and waits return at once, and do nothing
    reports: Path  # the folder in which each process leaves its faults and counts

    def to_environment(self) -> dict[str, str]:
        values = {"ARCHS": ",".join(map(str, self.archs)), "NULL": "1" * self.null, "REPORTS": str(self.reports)}
        return {f"GPU_EMULATOR_{name}": value for name, value in values.items()}

    @classmethod
    def from_environment(cls) -> "Settings | None":
        if "GPU_EMULATOR_ARCHS" not in os.environ:
            return None
        archs, null, reports = (os.environ[f"GPU_EMULATOR_{name}"] for name in ("ARCHS", "NULL", "REPORTS"))
        found = list(map(int, archs.split(",")))
        if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
            found = [found[int(ordinal)] for ordinal in visible.split(",")]
        return cls(tuple(found), bool(null), Path(reports))
