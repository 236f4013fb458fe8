"""A run's folder: its checkpoints, its log and its cache."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from partpaint.errors import PartPaintError, one_line
from partpaint_export.training.checkpoint import Checkpoint, checkpoint_name, checkpoints_in


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.log, self.cache = path, path / "tensorboard", path / ".reduced-photos"

    def latest(self) -> Path | None:
        return next(reversed(checkpoints_in(self.path)), None)

    @contextmanager
    def claimed(self, latest: Path | None) -> Iterator[None]:
        """For writing, by one run at a time. `latest` is the checkpoint that this one found."""
        busy = PartPaintError(f"another run is training in {self.path}: wait for it, or choose another -o")
        with ExitStack() as stack:
            try:
                self.log.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.path / ".lock", timeout=0))
                self.cache.mkdir(exist_ok=True)
            except Timeout as error:
                raise busy from error
            except OSError as error:
                raise PartPaintError(f"cannot write to {self.path}: {one_line(error)}") from error
            stack.callback(shutil.rmtree, self.cache, ignore_errors=True)
            if self.latest() != latest:
                raise busy
            yield

    def save(self, checkpoint: Checkpoint, final: bool, keep: int) -> None:
        """Older ones go only once the new one is whole, and one that ended a run never does."""
        checkpoint.write(self.path / checkpoint_name(checkpoint.step, final))
        for old in checkpoints_in(self.path)[:-keep]:
            if "final" not in old.name:
                old.unlink()
