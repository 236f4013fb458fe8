"""Errors that a user can cause, and can mend."""

from collections.abc import Iterator
from contextlib import contextmanager

from partpaint_kernels.errors import GpuError


class PartPaintError(Exception):
    """Bad input, a missing dependency or an unusable backend. The message says what to do."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Name the extra to install when an import inside the block fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise PartPaintError(
            f"{error.name} is not installed: install partpaint's `{extra}` extra (in a clone: pip install '.[{extra}]')"
        ) from error


class gpu_errors:  # not a generator, since it is in the way of every call
    """The kernels package cannot import this one, so its errors are translated."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, GpuError):
            raise PartPaintError(str(error)) from error


def one_line(error: BaseException) -> str:
    """Another library's message, fit to quote in ours."""
    return " ".join(str(getattr(error, "strerror", None) or error).split())[:300] or type(error).__name__
