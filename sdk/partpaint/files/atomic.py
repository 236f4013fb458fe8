"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from partpaint.errors import PartPaintError, one_line


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has succeeded."""
    target = path.resolve()  # write through a link, not over it
    if target.exists() and not target.is_file():
        raise PartPaintError(f"cannot write {path}: it is not a regular file")
    partial = target.with_name(f".partpaint-{secrets.token_hex(8)}.part")
    try:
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


def refuse_to_overwrite(output: Path, *inputs: Path | None) -> None:
    for source in inputs:
        if source and source.exists() and output.exists() and output.samefile(source):
            raise PartPaintError(f"the output would overwrite the input {source}: choose another name for -o")
