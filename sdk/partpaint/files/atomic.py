"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from partpaint.errors import PartPaintError, one_line


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has succeeded."""
    target = path.resolve()  # write through a link, not over it
    partial = target.with_name(f".partpaint-{secrets.token_hex(8)}.part")
    try:
        if target.exists() and not target.is_file():
            raise PartPaintError(f"cannot write {path}: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("x+b") as file:
                if target.exists():
                    shutil.copymode(target, partial)  # a private file stays private
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise PartPaintError(f"cannot write {path}: {one_line(error)}") from error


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
