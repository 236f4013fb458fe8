"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from partpaint.errors import PartPaintError, one_line

PARTIAL = ".partpaint-{}.part"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has succeeded."""
    target = real_path(path)  # write through a link, not over it
    try:
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(target.stat().st_mode):
                raise PartPaintError(f"cannot write {path}: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        _sweep(target.parent)
        with _partial_in(target.parent) as file:
            if target.exists():
                shutil.copymode(target, file.name)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":
                file.close()  # it renames no open file
            Path(file.name).replace(target)
    except OSError as error:
        raise PartPaintError(f"cannot write {path}: {one_line(error)}") from error


def real_path(path: Path) -> Path:
    """Before Python 3.13, `Path.resolve` raises RuntimeError at a link that leads to itself."""
    return Path(os.path.realpath(path))


@contextmanager
def _partial_in(folder: Path) -> Iterator[BinaryIO]:
    """A new file, whose lock tells other runs that its writer is alive."""
    while True:
        partial = folder / PARTIAL.format(secrets.token_hex(8))
        try:
            with partial.open("x+b") as file:
                with suppress(OSError):  # where there are no locks, nothing is swept either
                    _lock(file, wait=True)
                if partial.exists():  # or else another run swept it just before it was locked
                    yield file
                    return
        finally:
            partial.unlink(missing_ok=True)


@lru_cache(256)
def _sweep(folder: Path) -> None:
    """Removes what killed runs left. Only once, since listing a large folder for each output would be slow."""
    for partial in folder.glob(PARTIAL.format("*")):
        with suppress(OSError), partial.open("r+b") as file:
            _lock(file, wait=False)
            if sys.platform == "win32":
                file.close()
            partial.unlink()


def _lock(file: BinaryIO, wait: bool) -> None:
    if sys.platform != "win32":  # which removes no file that is open
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def refuse_to_overwrite(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """By the files' identity, so that links and other spellings of a path are caught too."""

    def identities(paths: Iterable[Path | None]) -> dict[tuple[int, int], Path]:
        found = {}
        for path in filter(None, paths):
            with suppress(OSError):
                found[path.stat().st_dev, path.stat().st_ino] = path
        return found

    read = identities(inputs)
    for identity in identities(outputs).keys() & read.keys():
        raise PartPaintError(f"the output would overwrite the input {read[identity]}: choose another name for -o")
