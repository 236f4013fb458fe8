"""A run from its start, or its latest checkpoint, to its end."""

import itertools
import math
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Event

import torch

from partpaint.errors import PartPaintError
from partpaint_export.checkpoints import describe
from partpaint_export.masks import KINDS
from partpaint_export.training import setup, team
from partpaint_export.training.batches import Batch, Batches
from partpaint_export.training.checkpoint import Checkpoint
from partpaint_export.training.collection import Collection
from partpaint_export.training.folder import RunFolder
from partpaint_export.training.monitor import Monitor, Skipped, say
from partpaint_export.training.reduced import ReducedPhotos
from partpaint_export.training.settings import Session, Settings

LOG_EVERY = {"cuda": 50, "cpu": 1}  # steps. Reading the losses makes the host wait for a GPU
MOST_WORKERS = 16


class Run:
    """Everything is checked here, before anything is written."""

    def __init__(self, settings: Settings, session: Session, device: torch.device) -> None:
        self.session, self.device, self.folder, self.skipped = session, device, RunFolder(session.run), Skipped()
        self.found = self.folder.latest()
        resumed = setup.read_own(self.found) if self.found else None
        generator = setup.first_generator(settings, resumed, session.run)
        self.settings = settings = setup.with_defaults(settings, generator, device)
        if resumed:
            settings.check_against(resumed.settings, session.run)

        reader = ReducedPhotos(max(settings.photo_side, settings.size), self.folder.cache)
        masks = None if settings.masks in KINDS else Path(settings.masks)
        self.photos = Collection.gather(session, masks, reader, resumed.photos if resumed else None, self.skipped)
        self.batches = Batches(session.photos, self.photos.training, reader, settings, generator.info)
        self.held_out = [batch.to(device) for batch in self.batches.held_out(self.photos.held_out)]
        if not (team.agree_on(resumed.step if resumed else 0) and team.agree_on(len(self.photos.training))):
            raise PartPaintError(
                "the machines see different photos or checkpoints: put both on storage that they share"
            )

        self.trainer, self.seconds = setup.make_trainer(settings, generator, device), 0.0
        if resumed:
            self.trainer.restore(resumed.tensors)
            self.trainer.step, self.seconds = resumed.step, resumed.seconds
        self.monitor: Monitor | None = None  # the first process's, which alone writes

    @property
    def progress(self) -> float:
        return self.session.progress(self.trainer.step, self.seconds)

    def train(self) -> bool:
        """False if it was interrupted."""
        if self.progress == 1:
            self._say(f"{self.session.run} is finished, at step {self.trainer.step}: give more --steps or --minutes")
            return True
        on_gpu, session = self.device.type == "cuda", self.session
        torch.backends.cudnn.benchmark = True
        with ExitStack() as stack:
            if team.rank() == 0:
                stack.enter_context(self.folder.claimed(self.found))
                self.monitor = stack.enter_context(closing(Monitor(self.folder.log, self.trainer.step, self.held_out)))
            self._announce()
            workers = (
                on_gpu * min(MOST_WORKERS, max(team.cores() - 2, 1)) if session.workers is None else session.workers
            )
            batches = self.batches.stream(self.trainer.step, workers, self.device, self.skipped)
            first = next(stack.enter_context(closing(batches)))
            if on_gpu and self.settings.recipe == "fast" if session.compile is None else session.compile:
                self._say("compiling, which takes a few minutes the first time")
                self.trainer.compile(first)
            speed = self._loop(itertools.chain([first], batches), stack.enter_context(_interruption()))
        skipped = f", skipped {len(self.skipped.reasons)} unreadable files" if self.skipped.reasons else ""
        then = "" if self.progress == 1 else ". The same command resumes it"
        self._say(f"saved step {self.trainer.step} in {session.run} ({speed:.4g} pictures a second{skipped}){then}")
        return self.progress == 1

    def _announce(self) -> None:
        settings, step = self.settings, self.trainer.step
        self._say(
            f"{f'resuming at step {step}' if step else f'starting from {settings.start}'}: {settings.recipe} recipe, "
            f"{len(self.photos.training)} photos and {len(self.held_out)} held out, "
            f"batches of {settings.batch} at {settings.size}x{settings.size}, on {team.size()} x {self.device.type}"
        )
        if self.monitor and not step:
            self.monitor.show_held_out(step, self.trainer.average)

    def _loop(self, batches: Iterator[Batch], interrupted: Event) -> float:
        """Returns the pictures a second."""
        trainer, started = self.trainer, time.monotonic()
        first_step, first_seconds, first_progress, saved_at = trainer.step, self.seconds, self.progress, self.seconds
        while True:
            trainer.take_step(next(batches), self.progress)
            # One clock and one decision for all processes, or their schedules would part.
            self.seconds, stop = team.greatest(first_seconds + time.monotonic() - started, interrupted.is_set())
            ends = stop or self.progress == 1
            saves = ends or self.seconds - saved_at >= 60 * self.session.save_minutes
            if saves or trainer.step % LOG_EVERY[self.device.type] == 0:
                losses, spent = self._finite_losses(), time.monotonic() - started
                speed = (trainer.step - first_step) * self.settings.batch / spent
                left = spent * (1 - self.progress) / (self.progress - first_progress)
                if self.monitor:
                    self.monitor.show_losses(trainer.step, self.progress, losses, speed, left)
            if saves:
                self._save()
                saved_at = self.seconds
            if ends:
                return speed

    def _finite_losses(self) -> dict[str, float]:
        losses = self.trainer.losses()
        if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
            raise self._diverged(f"the loss ({', '.join(broken)}) is")
        return losses

    def _save(self) -> None:
        tensors, step = self.trainer.tensors(), self.trainer.step
        if not torch.stack([value.isfinite().all() for value in tensors.values()]).all():
            raise self._diverged("the weights are")
        if self.monitor:
            generator, settings = describe(self.trainer.average), self.settings.stored()
            checkpoint = Checkpoint(step, self.seconds, generator, settings, self.photos.record, tensors)
            self.folder.save(checkpoint, final=self.progress == 1, keep=self.session.keep)
            self.monitor.show_held_out(step, self.trainer.average)

    def _diverged(self, what: str) -> PartPaintError:
        latest = self.folder.latest()
        advice = f"{latest} is sound: start a new run --from it, with" if latest else "Try"
        return PartPaintError(f"stopped at step {self.trainer.step}: {what} not finite. {advice} a lower --rate")

    def _say(self, message: str) -> None:
        if team.rank() == 0:
            say(message)


@contextmanager
def _interruption() -> Iterator[Event]:
    """Ctrl-C and SIGTERM wait for the end of the step, so that it can be saved."""
    asked = Event()
    before = {number: signal.signal(number, lambda *_: asked.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
