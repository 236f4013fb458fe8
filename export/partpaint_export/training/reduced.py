"""Reads photos at the size that training needs. A camera's would take 50 times too long to decode each time."""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partpaint.errors import PartPaintError
from partpaint.files.atomic import replacing
from partpaint_export.photos.files import read_rgb, resize

WORTH_CACHING = 1_000_000  # pixels
LEFT_FREE = 20 * 2**30  # bytes, for checkpoints


@dataclass(frozen=True)
class ReducedPhotos:
    side: int  # the most that a photo's shorter side may be
    cache: Path  # nothing is cached until this folder exists

    def read(self, path: Path) -> np.ndarray:
        copy = None
        with suppress(OSError, ValueError, EOFError):
            status = path.stat()
            identity = os.fsencode(f"{path.absolute()} {status.st_size} {status.st_mtime_ns} {self.side}")
            copy = self.cache / f"{hashlib.sha256(identity).hexdigest()}.npy"
            return np.asarray(np.load(copy))
        photo = read_rgb(path)
        height, width = photo.shape[:2]
        if (scale := self.side / min(height, width)) >= 1:
            return photo
        photo = resize(photo, round(height * scale), round(width * scale))
        with suppress(OSError, PartPaintError):
            if copy and height * width > WORTH_CACHING and shutil.disk_usage(self.cache).free > LEFT_FREE:
                with replacing(copy) as file:
                    np.save(file, photo)
        return photo
