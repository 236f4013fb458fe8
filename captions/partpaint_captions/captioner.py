"""Describes the known part of a picture with any image-to-text model of transformers."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageTextToText, AutoProcessor, AutoTokenizer

from partpaint_captions.loading import best_device, loading

INSTRUCTION = "Write a short caption for this photo."  # for models that chat
MOST_TOKENS = 28
BLANK = 128

Inputs = dict[str, torch.Tensor]


def known_part(picture: np.ndarray, hole: np.ndarray) -> Image.Image:
    """What the captioner is shown. Rows and columns with nothing known are cut, or it would describe them too."""
    blanked = np.where(hole[..., None], np.uint8(BLANK), picture)
    return Image.fromarray(blanked[~hole.all(1)][:, ~hole.all(0)])


class Captioner:
    def __init__(self, name: str | os.PathLike[str]) -> None:
        with loading("captioner", name):
            self.model: Any = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32).to(best_device())
            processor: Any = AutoProcessor.from_pretrained(name)
            self.chat = processor if getattr(processor, "chat_template", None) else None
            self.images: Any = processor.image_processor if self.chat else AutoImageProcessor.from_pretrained(name)
            self.tokenizer: Any = processor.tokenizer if self.chat else AutoTokenizer.from_pretrained(name)
        self.images.do_image_splitting = False  # seventeen tiles would say no more about a window than one

    def describe(self, picture: Image.Image) -> str:
        inputs = self.inputs(picture)
        return self.text(self.generate(inputs, do_sample=False)[0, self.prompt_length(inputs) :])

    def inputs(self, picture: Image.Image) -> Inputs:
        if self.chat is None:
            return dict(self.images(picture, return_tensors="pt").to(self.model.device))
        content = [{"type": "image", "image": picture}, {"type": "text", "text": INSTRUCTION}]
        prepared = self.chat.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt",
        )  # fmt: skip
        return dict(prepared.to(self.model.device))

    def prompt_length(self, inputs: Inputs) -> int:
        """How many tokens of a generated sequence come before its caption."""
        return inputs["input_ids"].shape[1] if self.chat else 1

    def generate(self, inputs: Inputs, **options: Any) -> torch.Tensor:
        return self.model.generate(**inputs, max_new_tokens=MOST_TOKENS, num_beams=1, **options)

    def text(self, tokens: torch.Tensor) -> str:
        """One printable line."""
        decoded = self.tokenizer.decode(tokens, skip_special_tokens=True)
        return " ".join("".join(letter if letter.isprintable() else " " for letter in decoded).split())

    def save(self, folder: Path) -> None:
        for part in (self.model, self.chat) if self.chat else (self.model, self.images, self.tokenizer):
            part.save_pretrained(folder)
