"""Runs the model file in ONNX Runtime, without partpaint: `python bare_onnx.py MODEL.onnx PICTURE MASK OUT.png`.

This is the bare network on the whole picture, which suits sides up to about 700 pixels and holes up to about
250 across. `Painter` adds windows, scaling and full-size detail.
"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image

model, picture_path, mask_path, output = sys.argv[1:]
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
metadata = session.get_modelmeta().custom_metadata_map
multiple, channels, stride = (
    json.loads(metadata[f"partpaint.{key}"]) for key in ("size_multiple", "noise_channels", "noise_stride")
)

picture = np.asarray(Image.open(picture_path).convert("RGB"))
hole = np.asarray(Image.open(mask_path).convert("L")) > 127
height, width = hole.shape

padding = ((0, 0), (0, 0), (0, -height % multiple), (0, -width % multiple))
image = np.pad(picture.transpose(2, 0, 1)[None] / np.float32(255), padding, "symmetric")
mask = np.pad(hole[None, None].astype(np.float32), padding, "symmetric")
shape = (1, channels, image.shape[2] // stride, image.shape[3] // stride)
noise = np.random.default_rng(0).standard_normal(shape, np.float32)

(painting,) = session.run(["painting"], {"image": image, "mask": mask, "noise": noise})
painted = (painting[0, :, :height, :width].transpose(1, 2, 0).clip(0, 1) * 255).round().astype(np.uint8)
Image.fromarray(np.where(hole[..., None], painted, picture)).save(output)
