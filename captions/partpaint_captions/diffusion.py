"""One more way to paint a window: caption what is known, and have a diffusion pipeline paint over the fill."""

import inspect
import logging
import math
import os
import threading
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from diffusers import AutoPipelineForInpainting
from PIL import Image

from partpaint.errors import PartPaintError, one_line
from partpaint.framing.frame import Frame
from partpaint.guide import Guide
from partpaint_captions.captioner import Captioner, known_part
from partpaint_captions.loading import best_device, loading
from partpaint_captions.window import FineWindow

log = logging.getLogger("partpaint")

USUAL_SIDE = 512  # for a pipeline that does not say what it was trained at


class Diffuser:
    def __init__(self, guide: Guide) -> None:
        self.pipeline, self.captioner_name = _loaded(guide.pipeline), guide.captioner
        self.captioner: Captioner | None = None
        self.side = _trained_side(self.pipeline)
        self.settings = {
            "guidance_scale": guide.guidance,
            "num_inference_steps": guide.steps,
            "strength": guide.strength,
        }
        self.lock = threading.Lock()  # a pipeline's scheduler keeps count of its steps

    def load_captioner(self) -> Captioner:
        self.captioner = self.captioner or Captioner(self.captioner_name)
        return self.captioner

    def paint(self, frames: list[Frame], prompt: str | None, on_caption: Callable[[str], object] | None) -> None:
        """The frames' holes must already hold a fill to start from."""
        for frame in frames:
            with frame.on_host():
                window, text = FineWindow(frame, self.side), prompt
                if text is None:
                    with self.lock:
                        text = self.load_captioner().describe(known_part(window.start, window.hole))
                    log.info("caption: %s", text)
                    if on_caption:
                        on_caption(text)
                with self.lock:
                    painting = self._diffuse(window.start, window.hole, text, frame.stencil.seed)
                window.paste(painting)

    def _diffuse(self, start: np.ndarray, hole: np.ndarray, text: str, seed: int) -> np.ndarray:
        zoom, multiple = self.side / max(hole.shape), max(self.side // 8, 8)
        height, width = (multiple * math.ceil(side * zoom / multiple - 1e-6) for side in hole.shape)
        mask = cv2.resize(255 * hole.view(np.uint8), (width, height), interpolation=cv2.INTER_AREA) > 0
        # Each step has noise of its own, or a strip would come out the same again and again.
        noise_seed = np.random.default_rng([seed, *text.encode(errors="replace"), int(start.sum())]).integers(1 << 62)
        arguments = self.settings | {"height": height, "width": width}
        accepted = inspect.signature(self.pipeline.__call__).parameters
        try:
            result = self.pipeline(
                prompt=text,
                image=Image.fromarray(start).resize((width, height), Image.Resampling.LANCZOS),
                mask_image=Image.fromarray(mask).convert("L"),
                generator=torch.Generator().manual_seed(int(noise_seed)),
                output_type="np",
                **{name: value for name, value in arguments.items() if name in accepted},
            )
        except (RuntimeError, ValueError, TypeError) as error:
            raise PartPaintError(f"the pipeline failed: {one_line(error)}") from error
        if any(getattr(result, "nsfw_content_detected", None) or ()):  # it gives a black picture
            raise PartPaintError("the pipeline's safety checker withheld its picture: try another seed or prompt")
        painting = np.asarray(result.images[0], np.float32)
        return cv2.resize(painting, hole.shape[::-1], interpolation=cv2.INTER_AREA if zoom > 1 else cv2.INTER_CUBIC)


def _loaded(pipeline: Any) -> Any:
    if not isinstance(pipeline, str | os.PathLike):
        return pipeline
    device = best_device()
    with loading("pipeline", pipeline):
        precision = torch.float32 if device.type == "cpu" else torch.float16
        loaded = AutoPipelineForInpainting.from_pretrained(os.fspath(pipeline), dtype=precision).to(device)
    loaded.set_progress_bar_config(disable=None, leave=False)
    return loaded


def _trained_side(pipeline: Any) -> int:
    latent = getattr(getattr(getattr(pipeline, "unet", None), "config", None), "sample_size", None)
    latent = getattr(pipeline, "default_sample_size", latent)
    return latent * getattr(pipeline, "vae_scale_factor", 8) if isinstance(latent, int) else USUAL_SIDE
