"""The hole in each frame, from one picture, a folder of pictures or another video."""

import itertools
import re
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np

from partpaint.errors import PartPaintError
from partpaint.files.formats import ALL_FORMATS, FORMATS
from partpaint.files.reading import read_mask
from partpaint.pictures.masks import hole_of
from partpaint.video.files.reading import VideoFile

GHOST = 48  # a lossy mask video leaves traces up to this bright in frames that should be black


class Masks:
    def __init__(
        self, path: Path, video: VideoFile, max_megapixels: float, grow: int, invert: bool, label: int | None
    ) -> None:
        self.path, self.video, self.max_megapixels = path, video, max_megapixels
        self.grow, self.invert, self.label = grow, invert, label
        self.files = _numbered(path) if path.is_dir() else [path] if path.suffix.lower() in FORMATS else []
        self.film = None if self.files else VideoFile(path, max_megapixels, video.salvage)
        self.count = self.film.length if self.film else len(self.files)
        self.is_still = self.count == 1 and not path.is_dir()
        if not self.is_still and self.count != video.length:
            # Packets are quick to count, but a few codecs do not have one for each frame.
            masks, frames = _count_frames(self.film) if self.film else self.count, _count_frames(video)
            if masks != frames:
                raise self.miscount(f"{masks} masks for {frames} frames")

    def holes(self) -> Generator[np.ndarray, None, None]:
        """As the frames are stored."""
        geometry = self.video.geometry
        for name, mask in self._pictures():
            try:
                shape = geometry.unstretched(mask)
                hole = hole_of(shape, geometry.upright, grow=self.grow, invert=self.invert, label=self.label)
            except PartPaintError as error:
                raise PartPaintError(f"{name}: {error}") from error
            stored = geometry.to_stored(hole)
            yield from itertools.repeat(stored) if self.is_still else [stored]

    def miscount(self, what: str) -> PartPaintError:
        return PartPaintError(f"{self.path} has {what} of {self.video.path}: give one mask for each, or one picture")

    def _pictures(self) -> Iterator[tuple[str, np.ndarray]]:
        for path in self.files:
            pixels = read_mask(path, self.max_megapixels, self.label)
            yield str(path), pixels if isinstance(pixels, np.ndarray) else np.asarray(pixels.convert("RGB"))
        if self.film:
            with self.film.opened() as file:
                is_lossy = self.film.video_in(file).cctx.codec.lossy
                for number, frame in enumerate(self.film.frames(file), 1):
                    has_alpha = any(component.is_alpha for component in frame.format.components)
                    mask = frame.to_ndarray(format="rgba" if has_alpha or frame.format.has_palette else "rgb24")
                    if is_lossy and self.label is None and mask.max() < GHOST:
                        mask = np.zeros(mask.shape[:2], np.uint8)
                    yield f"frame {number} of {self.path}", self.film.geometry.to_upright(mask)


def _numbered(folder: Path) -> list[Path]:
    """In the order in which people count: 2 comes before 10."""

    def key(path: Path) -> list[str | int]:
        return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.stem.lower()))]

    files = [path for path in folder.glob("[!.]*") if path.suffix.lower() in ALL_FORMATS]
    if not files:
        raise PartPaintError(f"there are no masks in {folder}")
    return sorted(sorted(files), key=key)


def _count_frames(video: VideoFile) -> int:
    with video.opened() as file:
        return sum(1 for _ in video.frames(file))
