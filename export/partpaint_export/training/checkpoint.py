"""The checkpoint file, and its name in a run folder. docs/training.md specifies the format."""

import json
import re
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from partpaint.errors import PartPaintError, one_line
from partpaint.files.atomic import replacing

FORMAT_VERSION = 1
KEY = "partpaint.checkpoint"
NAME = re.compile(r"step-(\d+)(-final)?\.safetensors")

Weights = dict[str, torch.Tensor]


def checkpoint_name(step: int, final: bool) -> str:
    return f"step-{step:07}{'-final' if final else ''}.safetensors"


def checkpoints_in(folder: Path) -> list[Path]:
    """The latest comes last."""
    steps = {path: int(match[1]) for path in folder.glob("step-*") if (match := NAME.fullmatch(path.name))}
    return sorted(steps, key=lambda path: (steps[path], "final" in path.name))


@dataclass(frozen=True)
class Checkpoint:
    step: int
    seconds: float
    generator: dict[str, Any]
    settings: dict[str, Any]
    photos: dict[str, Any]
    tensors: Weights

    def under(self, prefix: str) -> Weights:
        return {name.split(".", 1)[1]: value for name, value in self.tensors.items() if name.startswith(f"{prefix}.")}

    def write(self, path: Path) -> None:
        tensors = {name: value.detach().cpu().contiguous() for name, value in self.tensors.items()}
        header = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "tensors"}
        header |= {"format_version": FORMAT_VERSION, "crc32": _checksum(tensors)}
        with replacing(path) as file:
            file.write(save(tensors, {KEY: json.dumps(header)}))

    @classmethod
    def read(cls, path: Path) -> "Checkpoint | None":
        """None if it is some other .safetensors file."""
        try:
            with safe_open(path, "pt") as file:
                if KEY not in (metadata := file.metadata() or {}):
                    return None
                header = json.loads(metadata[KEY])
                if (version := header["format_version"]) > FORMAT_VERSION:
                    raise PartPaintError(
                        f"{path} has format version {version}, from a newer release: upgrade partpaint"
                    )
                tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
            if header["crc32"] != _checksum(tensors):
                raise ValueError("its tensors do not match their checksum")
            return cls(**{field.name: (header | {"tensors": tensors})[field.name] for field in fields(cls)})
        except OSError as error:
            raise PartPaintError(f"cannot read the checkpoint {path}: {one_line(error)}") from error
        except (SafetensorError, LookupError, TypeError, ValueError) as error:
            earlier = checkpoints_in(path.parent)
            advice = ". Move it away to use the one before it" if path in earlier[1:] else ""
            raise PartPaintError(f"{path} is damaged: {one_line(error)}{advice}") from error


def _checksum(tensors: Weights) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
