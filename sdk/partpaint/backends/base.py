"""The one lifecycle that all backends share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from partpaint.errors import PartPaintError, gpu_errors
from partpaint.framing import host
from partpaint.framing.cancellation import stop_if_cancelled
from partpaint.framing.frame import Frame
from partpaint.framing.windows import Layout
from partpaint.model.file import Model


class BackendFailure(PartPaintError):
    """All that a backend needs is there, and yet it does not work. `auto` warns of that."""


@contextmanager
def failing() -> Iterator[None]:
    try:
        with gpu_errors():
            yield
    except PartPaintError as error:
        raise BackendFailure(str(error)) from error


class Backend(ABC):
    name: str

    def __init__(self, model: Model) -> None:
        self.info, self.layout = model.info, Layout.of(model.info)

    @abstractmethod
    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The network alone, on a batch of host arrays as the ONNX file takes them: painting and source map.

        Outside the hole, the painting is finite and means nothing.
        """

    def session(self) -> AbstractContextManager[object]:
        """Held for the length of one call of a Painter."""
        return nullcontext()

    def paint(self, frames: list[Frame]) -> None:
        """Paints frames that do not depend on each other."""
        for frame in frames:
            stop_if_cancelled()
            with frame.on_host():
                image, mask = host.cut(frame)
                painting, source = self.run(image[None], mask[None], frame.stencil.noise[None])
                host.paste(frame, image, painting[0], source[0])

    def close(self) -> None:  # noqa: B027
        """Frees what the garbage collector would not."""
