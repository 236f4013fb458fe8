"""The settings of caption-guided painting. The work is `partpaint_captions`', which is loaded only when it is used."""

import math
import os
import threading
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from partpaint.errors import PartPaintError, needs_extra
from partpaint.pictures.sides import whole_number

if TYPE_CHECKING:
    from partpaint_captions.diffusion import Diffuser


@dataclass(eq=False)
class Guide:
    """The models that `guided=` paints with. They load on first use, and stay loaded while this lives.

    Args:
        pipeline: a diffusers inpainting pipeline: its name, its folder, or one that is already loaded.
        captioner: an image-to-text model of transformers: its name or its folder.
        guidance: how closely the pipeline follows the text.
        steps: of a whole run of the pipeline, of which only the last `strength` are taken.
        strength: how much of partpaint's own fill is painted over, from 0 to 1.
    """

    pipeline: Any = "stable-diffusion-v1-5/stable-diffusion-inpainting"
    captioner: str | os.PathLike[str] = "HuggingFaceTB/SmolVLM-256M-Instruct"
    _: KW_ONLY
    guidance: float = 5.0
    steps: int = 25
    strength: float = 0.75
    _diffuser: "Diffuser | None" = field(default=None, init=False, repr=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.guidance < math.inf:
            raise PartPaintError(f"guidance must be 0 or more, not {self.guidance!r}")
        if not 0 < self.strength <= 1:
            raise PartPaintError(f"strength must be above 0 and at most 1, not {self.strength!r}")
        if whole_number("steps", self.steps) * self.strength < 1:
            raise PartPaintError(f"{self.steps} steps at strength {self.strength} leave none to take: raise either")

    def load(self, captions: bool) -> "Diffuser":
        """The captioner is left alone unless there are `captions` to write."""
        with self._lock, needs_extra("captions"):
            from partpaint_captions.diffusion import Diffuser

            self._diffuser = self._diffuser or Diffuser(self)
            if captions:
                self._diffuser.load_captioner()
            return self._diffuser
