"""Checks an exported model against the generator that it came from."""

import onnx
import torch

from partpaint.backends.selfcheck import compare, sample_inputs
from partpaint.model.file import Model
from partpaint.model.runtime import start_session
from partpaint_export.generators.base import Generator


def verify(model: Model, generator: Generator) -> float:
    """The mean error inside the hole, in levels of 255, in a stock ONNX Runtime. Raises if it is too large."""
    onnx.checker.check_model(model.proto, full_check=True)
    info = generator.info
    width = info.trained_size + (0 if info.fixed_size else info.size_multiple)
    image, mask, noise = sample_inputs(info, 2, info.trained_size, width)
    session = start_session(model.proto)
    painting, source = session.run(None, {"image": image, "mask": mask, "noise": noise})
    with torch.inference_mode():
        expected = generator(*map(torch.from_numpy, (image, mask, noise)))
    reference = expected.painting.numpy(), expected.source.numpy()
    return compare("the exported model, with float16 weights,", "PyTorch", model, mask, (painting, source), reference)
