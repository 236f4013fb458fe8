"""Makes each step's batch from the seed and the step's number alone, so that a resumed run sees the same ones."""

import itertools
import signal
from collections.abc import Callable, Generator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from partpaint.errors import PartPaintError
from partpaint.framing.host import white_of
from partpaint.model.file import ModelInfo
from partpaint_export.masks import MaskSet
from partpaint_export.photos.files import resize
from partpaint_export.training import team
from partpaint_export.training.reduced import ReducedPhotos
from partpaint_export.training.settings import Settings

ORDER, SAMPLE, SHIFT, HELD_OUT = range(4)  # separate streams of random numbers


class Batch(NamedTuple):
    image: Tensor  # float16 [N, H, W, 3], which is half the traffic and keeps a dark 16-bit picture's steps
    hole: Tensor  # bool [N, H, W]
    noise: Tensor
    shift: Tensor  # two random shares, for losses that have a grid

    @classmethod
    def of(cls, samples: Sequence[tuple[np.ndarray, ...]], shift: np.ndarray) -> "Batch":
        image, hole, noise = (torch.from_numpy(np.stack(values)) for values in zip(*samples, strict=True))
        return cls(image.half(), hole, noise, torch.from_numpy(shift))

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(values.to(device, non_blocking=True) for values in self))

    def as_floats(self) -> tuple[Tensor, Tensor]:
        """The image and the mask, as generators take them."""
        return self.image.permute(0, 3, 1, 2).float(), self.hole[:, None].float()


class Batches(Dataset):
    """This process's share of each step."""

    def __init__(self, folder: Path, names: list[str], reader: ReducedPhotos, settings: Settings, info: ModelInfo):
        self.folder, self.reader, self.settings, self.info = folder, reader, settings, info
        self.names = np.array(
            [name.encode(errors="surrogateescape") for name in names]
        )  # each worker would copy a list
        self.masks = MaskSet(settings.masks, settings.hidden)
        share = settings.batch // team.size()
        self.places = range(team.rank() * share, (team.rank() + 1) * share)
        self.unreadable: set[int] = set()

    def __getitem__(self, step: int) -> tuple[Batch | str, list[str]]:
        """The batch or why there is none, and the files newly skipped. A worker's exception would lose its one line."""
        settings, samples, skipped = self.settings, [], list[str]()
        try:
            for place in self.places:
                number = step * settings.batch + place
                rng = np.random.default_rng([settings.seed, SAMPLE, number])
                image = self._view(rng, self._photo(rng, number, skipped), settings.size, varied=True)
                samples.append(self._with_mask(rng, image))
        except PartPaintError as error:
            return str(error), skipped
        return Batch.of(samples, np.random.default_rng([settings.seed, SHIFT, step]).random(2, np.float32)), skipped

    def held_out(self, photos: Sequence[np.ndarray]) -> list[Batch]:
        """One for each photo, the same in every run. They are full size, even when training is on smaller crops."""
        batches, size = [], max(self.settings.size, self.info.trained_size)
        for index, photo in enumerate(photos):
            rng = np.random.default_rng([0, HELD_OUT, index])
            batches.append(Batch.of([self._with_mask(rng, self._view(rng, photo, size, varied=False))], np.zeros(2)))
        return batches

    def stream(
        self, step: int, workers: int, device: torch.device, skip: Callable[[str], None]
    ) -> Generator[Batch, None, None]:
        for batch, skipped in DataLoader(
            self, batch_size=None, sampler=itertools.count(step), num_workers=workers,
            pin_memory=device.type == "cuda", worker_init_fn=_start_worker,
        ):  # fmt: skip
            for reason in skipped:
                skip(reason)
            if isinstance(batch, str):
                raise PartPaintError(batch)
            yield batch.to(device)

    def _photo(self, rng: np.random.Generator, number: int, skipped: list[str]) -> np.ndarray:
        count = len(self.names)
        epoch, place = divmod(number, count)
        order, stand_in = _order(self.settings.seed, epoch, count), rng.integers(count)
        for index in itertools.chain([order[place]], order[stand_in:], order[:stand_in]):
            if index not in self.unreadable:
                try:
                    return self.reader.read(self.folder / self.names[index].decode(errors="surrogateescape"))
                except PartPaintError as error:
                    self.unreadable.add(index)
                    skipped.append(str(error))
        raise PartPaintError(f"none of the pictures in {self.folder} can be read any more")

    def _view(self, rng: np.random.Generator, photo: np.ndarray, size: int, varied: bool) -> np.ndarray:
        """Float32 [size, size, 3]. The paper squeezes the photo and mirrors it. Ours also crops, zooms and tints."""
        tint = np.eye(3)
        if self.settings.recipe == "fast":
            photo = _crop(rng, photo, size, self.info.trained_size, zooms=varied and rng.random() < 0.5)
            if varied and rng.random() < 0.6:
                saturation, gains = rng.uniform(0.6, 1.3), rng.uniform(0.8, 1.2) + rng.uniform(-0.06, 0.06, (3, 1))
                tint = gains * (saturation * tint + (1 - saturation) / 3)
        image = resize(photo, size, size)
        image = cv2.flip(image, 1) if varied and rng.random() < 0.5 else image
        return cv2.transform(image.astype(np.float32), tint / white_of(photo.dtype)).clip(0, 1)

    def _with_mask(self, rng: np.random.Generator, image: np.ndarray) -> tuple[np.ndarray, ...]:
        hole = self.masks.draw(rng, *image.shape[:2])
        if self.settings.masks == "mixed":  # a task's own masks keep their direction
            hole = np.rot90(hole, int(rng.integers(4)))
        return image, hole, rng.standard_normal(self.info.noise_shape(*hole.shape), np.float32)


def _crop(rng: np.random.Generator, photo: np.ndarray, size: int, trained_size: int, zooms: bool) -> np.ndarray:
    """A square that, brought to `size`, is at the scale where the photo's shorter side is `trained_size`, or closer."""
    height, width = photo.shape[:2]
    shorter = min(height, width)
    least = min(size, shorter)
    most = min(shorter, max(least, shorter * size // trained_size))
    side = round(least * (most / least) ** rng.random()) if zooms else most
    top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
    return photo[top : top + side, left : left + side]


@lru_cache(2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, ORDER, epoch]).permutation(count)


def _start_worker(index: int) -> None:
    cv2.setNumThreads(0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the workers too, and the trainer stops them
