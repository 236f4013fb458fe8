"""Pillow keeps its limits in globals, which are the host program's. They are raised only for as long as it takes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from PIL import Image, ImageFile


class Limit:
    def __init__(self, module: ModuleType, name: str) -> None:
        self._module, self._name, self._lock = module, name, threading.Lock()
        self._wanted: list[int] = []
        self._own: int | None = None

    @contextmanager
    def at_least(self, value: int) -> Iterator[None]:
        """Threads may overlap. The host's value is back when the last one leaves."""
        with self._lock:
            if not self._wanted:
                self._own = getattr(self._module, self._name)
            if raises := self._own is not None and value > self._own:
                self._wanted.append(value)
                setattr(self._module, self._name, max(self._wanted))
        try:
            yield
        finally:
            if raises:
                with self._lock:
                    self._wanted.remove(value)
                    setattr(self._module, self._name, max(self._wanted, default=self._own))


SIZE_GUARD = Limit(Image, "MAX_IMAGE_PIXELS")
ENCODER_BUFFER = Limit(ImageFile, "MAXBLOCK")
