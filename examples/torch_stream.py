"""Removes a logo from a pan whose frames never leave the GPU: `python torch_stream.py [DEVICE]`.

Needs PyTorch with CUDA and the `cuda` extra. With `cpu` as the device, it needs only PyTorch. CuPy arrays work
the same way, with `cupy.asarray` in place of `torch.tensor`.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from partpaint import Painter, VideoStream

device = sys.argv[1] if len(sys.argv) > 1 else "cuda"
scene = torch.tensor(np.asarray(Image.open(Path(__file__).parent / "rocket.jpg")), device=device)
scene = scene.permute(2, 0, 1).contiguous() / 255  # channels first, as decoders and networks have them

mask = np.zeros((256, 384), bool)  # on the host, where masks are studied
mask[150:200, 170:210] = True
result = torch.empty((3, 256, 384), device=device)

with Painter() as painter:
    stream = VideoStream(painter)
    for left in range(0, 120, 4):  # your decoder's loop
        frame = scene[:, 150:406, left : left + 384].clone()
        frame[:, 150:200, 170:210] = 1  # a white logo
        stream.inpaint(frame.permute(1, 2, 0), mask, out=result.permute(1, 2, 0))  # views: nothing is copied
    print(f"the network painted {stream.painted_frames} of {stream.frames} frames on {painter.backend}")
Image.fromarray((result * 255).round().byte().permute(1, 2, 0).cpu().numpy()).save("painted.png")
