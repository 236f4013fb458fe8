"""Loads a generator from any file that holds its weights. No pickled code is ever run."""

import math
import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from onnx import TensorProto, numpy_helper
from safetensors import SafetensorError
from safetensors.torch import load_file

from partpaint.errors import PartPaintError, one_line
from partpaint.model.file import Model
from partpaint_export.ablations.generator import AblatedGenerator
from partpaint_export.generators.base import Generator
from partpaint_export.generators.edge import EdgeGenerator
from partpaint_export.generators.paper import PaperGenerator
from partpaint_export.training.checkpoint import Checkpoint, Weights, checkpoints_in

AUTHORS_BLOCKS = ("head_0", "G_middle_0", "G_middle_1", "up_0", "up_1", "up_2", "up_3")


def load_generator(path: Path, *, deployable: bool = True) -> Generator:
    """From a run folder, a checkpoint, an exported .onnx, bare weights, or the authors' g.pth.

    Ablations load only if the generator need not be `deployable`.
    """
    if path.is_dir():
        if not (found := checkpoints_in(path)):
            raise PartPaintError(f"there is no checkpoint in {path}: give a folder that `partpaint train` wrote")
        path = found[-1]
    if path.suffix.lower() == ".onnx":
        return generator_of(Model.load(path))
    if path.suffix.lower() != ".safetensors" or not (checkpoint := Checkpoint.read(path)):
        return _build(_read(path), path)
    if deployable and (ablations := checkpoint.generator.get("ablations")):
        raise PartPaintError(
            f"{path} is an ablation ({', '.join(ablations)}), which no backend runs: "
            "it can be trained and evaluated, but not exported"
        )
    return averaged_generator(checkpoint, path)


def averaged_generator(checkpoint: Checkpoint, path: Path) -> Generator:
    try:
        with torch.device("meta"):
            generator = new_generator(**checkpoint.generator)
        generator.to_empty(device="cpu").load_state_dict(checkpoint.under("average"))
    except (RuntimeError, TypeError, ValueError) as error:
        raise PartPaintError(f"{path} does not hold the generator that it describes: {one_line(error)}") from error
    return generator.eval()


def new_generator(
    name: str, size: int = 256, width: int = 64, ablations: Sequence[str] = (), licence: str = "unspecified"
) -> Generator:
    generator: Generator
    if name == "edge":
        generator = EdgeGenerator()
    else:
        generator = AblatedGenerator(size, width, ablations) if ablations else PaperGenerator(size, width)
    generator.info = replace(generator.info, licence=licence)
    return generator


def describe(generator: Generator) -> dict[str, Any]:
    """The arguments of `new_generator` that build it again."""
    description: dict[str, Any] = {"name": generator.info.generator, "licence": generator.info.licence}
    if isinstance(generator, PaperGenerator):
        ablations = list(generator.ablations) if isinstance(generator, AblatedGenerator) else []
        description |= {
            "size": generator.info.trained_size,
            "width": generator.head.in_channels,
            "ablations": ablations,
        }
    return description


def generator_of(model: Model) -> Generator:
    stored = (tensor for tensor in model.proto.graph.initializer if tensor.data_type == TensorProto.FLOAT16)
    generator = _build({tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in stored}, model.path)
    generator.info = replace(generator.info, licence=model.info.licence)
    return generator


def _read(path: Path) -> Weights:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise PartPaintError(f"cannot read the checkpoint {path}: {one_line(error)}") from error
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError) as error:
        raise PartPaintError(f"{path} is damaged, or is not a checkpoint that holds only tensors") from error
    return saved.get("params", saved) if isinstance(saved, dict) else {}


def _build(weights: Weights, path: Path) -> Generator:
    try:
        weights = {name.removeprefix("module."): value for name, value in weights.items()}  # DataParallel's
        if "Encoder.pc_0.weight" in weights:
            weights = _from_authors(weights)
        with torch.device("meta"):
            if "stem.weight" in weights:
                generator: Generator = EdgeGenerator()
            else:
                size, width = 64 * weights["distribution.weight"].shape[2], weights["head.weight"].shape[1]
                generator = PaperGenerator(size, width)
        generator.load_state_dict({name: value.float() for name, value in weights.items()}, assign=True)
    except (LookupError, RuntimeError, AttributeError) as error:
        raise PartPaintError(
            f"{path} holds neither the edge nor the paper generator (the authors' code saves it as g.pth): "
            f"missing or misshapen {one_line(error)}"
        ) from error
    return generator.eval()


def _from_authors(theirs: Weights) -> Weights:
    """Rename the authors' parameters, and leave out those that their network never uses."""
    ours = {}

    def take(name: str, *sources: str) -> None:
        for part in ("weight", "bias"):
            if part == "weight" or f"{sources[0]}.bias" in theirs:
                ours[f"{name}.{part}"] = torch.cat([theirs[f"{source}.{part}"] for source in sources])

    for level in range(6):
        ours[f"encoder.{level}.conv.weight"] = theirs[f"Encoder.pc_{level}.weight"]
        ours[f"encoder.{level}.bias"] = theirs[f"Encoder.pc_{level}.bias"]
    for level, block in enumerate(AUTHORS_BLOCKS):
        take(f"decoder.{level}.shortcut", f"{block}.conv_s")
        take(f"decoder.{level}.first", f"{block}.conv_block_1.1")
        take(f"decoder.{level}.last", f"{block}.conv_block_2.1")
        if block != "up_3":
            take(f"decoder.{level}.merge", f"{block}.conv_1_2" if block.startswith("up") else f"{block}.conv_1_1")
            take(f"decoder.{level}.hidden", f"{block}.norm_2.mlp_shared.0")
            take(f"decoder.{level}.affine", f"{block}.norm_2.mlp_gamma", f"{block}.norm_2.mlp_beta")
    take("distribution", "Encoder.fc_mu", "Encoder.fc_var")
    take("seed", "fc")
    take("from_moved", "patchtransmit.conv_w1")
    take("from_own", "patchtransmit.conv_w2")
    take("head", "conv_img")

    channels = len(ours["encoder.5.bias"])
    side = math.isqrt(ours["distribution.weight"].shape[1] // channels)
    ours["distribution.weight"] = ours["distribution.weight"].unflatten(1, (channels, side, side))
    ours["seed.weight"] = ours["seed.weight"][:, :, None, None]
    return ours
