"""What is compared, and what is found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple


class Step(NamedTuple):
    """One kernel, or one node, of a run."""

    stage: str
    node: str
    kernel: str
    ms: float
    flop: float  # as the direct sum counts them, whatever the algorithm
    bytes: int  # of the arrays that it reads and writes


class Contender(NamedTuple):
    run: Callable[[], Any]  # all the work, from host arrays to host arrays. Its result is what is checked
    on_gpu: bool = False
    device_ms: Callable[[], float] | None = None  # the same work without the copies, by the GPU's clock
    breakdown: Callable[[], list[Step]] | None = None


class Entry(NamedTuple):
    name: str
    role: Literal["ours", "baseline", "for scale"]  # the last does other work, so no ratio is taken with it
    precision: str
    maker: str  # module.function, in `contenders`
    arguments: Callable[[], tuple[Any, ...]]
    tolerance: float


def make(maker: str, arguments: tuple[Any, ...]) -> Contender:
    module, _, function = maker.partition(".")
    contender: Contender = getattr(import_module(f"{__package__}.contenders.{module}"), function)(*arguments)
    return contender


@dataclass(frozen=True)
class Case:
    title: str
    entries: list[Entry]
    error: Callable[[Entry, Any], float]  # of a result
    size: int | None = None
    batch: int = 1
    mask: str | None = None


@dataclass(frozen=True)
class Choices:
    """The command's options that suites read."""

    model: Path | None
    sizes: tuple[int, ...]
    batches: tuple[int, ...]
    masks: tuple[str, ...]
    precisions: tuple[str, ...]
    photo: Path | None


@dataclass
class Row:
    """docs/benchmarks.md explains each field."""

    case: str
    name: str
    role: str
    precision: str
    size: int | None
    batch: int
    mask: str | None
    status: str = "timed"  # or "wrong", or why it could not run
    resumed: bool = False
    on_gpu: bool = False
    error: float | None = None
    setup_s: float | None = None
    first_ms: float | None = None
    host_mb: float | None = None
    gpu_mb: float | None = None
    runs: int = 0
    median_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    end_to_end_ms: float | None = None
    per_second: float | None = None
    speedup: float | None = None
    steps: list[dict[str, Any]] = field(default_factory=list)
