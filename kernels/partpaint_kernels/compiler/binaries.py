"""Gets kernels' machine code from the cache, and has other processes compile what is missing.

Threads could not share that work, since Triton holds the GIL for most of it, and would slow the application's own.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache as remembered
from importlib.metadata import PackageNotFoundError, version

from partpaint_kernels import cache
from partpaint_kernels.device.launch import Binary, Variant, blocks
from partpaint_kernels.errors import GpuError

log = logging.getLogger("partpaint")
MOST_WORKERS = 12
LEAST_SHARE = 3  # of the kernels: a worker takes about as long to start as to compile two


@remembered
def triton_version() -> str:
    try:
        return version("triton")
    except PackageNotFoundError:
        raise GpuError(
            "triton is not installed: install partpaint's `cuda` extra (in a clone: pip install '.[cuda]'), "
            "or give as the model a file from `partpaint build --backend cuda`"
        ) from None


def _entry(arch: int, *key: object) -> cache.Entry:
    code = cache.code_version("programs"), cache.code_version("compiler")
    return cache.Entry("kernels", triton_version(), code, arch, key)


def binaries(variants: Iterable[Variant], arch: int) -> dict[Variant, Binary]:
    stored = {variant: _entry(arch, variant).read() for variant in variants}
    found = {variant: Binary.from_bytes(value) for variant, value in stored.items() if value}
    if missing := deque(variant for variant in stored if variant not in found):
        log.log(logging.WARNING if len(missing) > 8 else logging.INFO, "compiling %d GPU kernels, once", len(missing))
        workers = min(MOST_WORKERS, os.cpu_count() or 1, blocks(len(missing), LEAST_SHARE))
        with ThreadPoolExecutor(workers) as threads:
            try:
                for compiled in threads.map(lambda _: _compile(missing, arch), range(workers)):
                    found |= compiled
            finally:
                missing.clear()
    return found


def compile_in_background(name: object, variants: Callable[[], Iterable[Variant]], arch: int) -> threading.Event:
    """Fills the cache at low priority, until the event that is returned is set. `name` stands for the variants."""
    stop, progress = threading.Event(), _entry(arch, name)

    def fill() -> None:
        try:
            _compile(deque(variants()), arch, stop, niceness=19)
        except GpuError as error:  # whoever needs that kernel will be told
            log.info("%s", error)
        else:
            if not stop.is_set():
                progress.write(b"finished")

    if progress.read() != b"finished" and progress.write(b"started"):  # with no cache, the work would be lost
        threading.Thread(target=fill, name="partpaint compiler", daemon=True).start()
    return stop


def _compile(
    waiting: deque[Variant], arch: int, stop: threading.Event | None = None, niceness: int = 0
) -> dict[Variant, Binary]:
    """Takes variants until none is left, and caches each at once. Several threads may share them."""
    command = [sys.executable, "-m", f"{__package__}.worker", str(arch), str(niceness)]
    environment, compiled = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, {}
    try:
        with (
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
            ) as worker,
            suppress(IndexError),
        ):
            assert worker.stdin and worker.stdout
            while not (stop and stop.is_set()):
                variant = waiting.popleft()
                if stored := _entry(arch, variant).read():  # another process may have got there first
                    compiled[variant] = Binary.from_bytes(stored)
                    continue
                pickle.dump(variant, worker.stdin)
                worker.stdin.flush()
                if isinstance(answer := pickle.load(worker.stdout), str):
                    raise GpuError(f"Triton {triton_version()} cannot compile {variant.kernel} for sm_{arch}: {answer}")
                compiled[variant] = answer
                _entry(arch, variant).write(answer.to_bytes())
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise GpuError(
            f"the compiler's process ({sys.executable}) failed: it needs about 500 MB and a writable temporary "
            "folder. A file from `partpaint build --backend cuda` needs no compiler"
        ) from error
    return compiled
