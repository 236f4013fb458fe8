"""Finds TensorRT or TensorRT-RTX, and turns their failures into one line."""

import importlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from typing import Any

from partpaint_kernels.errors import GpuError

LEAST_VERSION, LEAST_RTX_VERSION = (10, 3), (1, 2)


def is_rtx(trt: Any) -> bool:
    return bool(trt.__name__.startswith("tensorrt_rtx"))


@cache
def load() -> Any:
    """The `tensorrt` module, or else `tensorrt_rtx`, with Polygraphy set to use the same."""
    name = next((name for name in ("tensorrt", "tensorrt_rtx") if find_spec(name)), None)
    if name is None:
        raise GpuError(
            "TensorRT is not installed: pip install tensorrt-cu12 (or tensorrt-cu13, or tensorrt-rtx); "
            "on a Jetson it comes with JetPack, so make the environment with --system-site-packages"
        )
    try:
        trt = importlib.import_module(name)
    except (ImportError, OSError) as error:
        raise GpuError(f"{name} is installed but does not load ({error}): install the build for your CUDA") from error
    if tuple(map(int, trt.__version__.split(".")[:2])) < (LEAST_RTX_VERSION if is_rtx(trt) else LEAST_VERSION):
        raise GpuError(f"TensorRT {trt.__version__} is too old: install 10.3 (JetPack 6.1), RTX 1.2, or later")
    from polygraphy import config

    config.USE_TENSORRT_RTX = is_rtx(trt)
    return trt


def version() -> str:
    return f"{'TensorRT-RTX' if is_rtx(load()) else 'TensorRT'} {load().__version__}"


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """TensorRT logs why it failed, and then returns nothing. This puts the reason in the error."""
    from polygraphy.exception import PolygraphyException
    from polygraphy.logger import G_LOGGER

    logger, errors = logging.getLogger("Polygraphy"), BufferingHandler(1 << 16)
    G_LOGGER.colors = False
    before, G_LOGGER.use_python_logging_system = G_LOGGER.use_python_logging_system, True
    logger.addHandler(errors)
    try:
        with G_LOGGER.verbosity(G_LOGGER.ERROR):
            yield
    except (PolygraphyException, GpuError, TypeError) as error:  # a builder or runtime that cannot start is a TypeError
        reason = errors.buffer[0].getMessage() if errors.buffer else str(error)
        raise GpuError(f"{failure} ({' '.join(reason.split())[:300]})") from error
    finally:
        logger.removeHandler(errors)
        G_LOGGER.use_python_logging_system = before
