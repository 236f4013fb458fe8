"""Removes an object from frames that never leave the GPU: `python desktop.py [MODEL.engine]`.

Needs PyTorch with CUDA, and the `tensorrt` extra for an engine or the `cuda` extra without one.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from partpaint import Painter

HERE = Path(__file__).parent

frame = torch.tensor(np.asarray(Image.open(HERE / "rocket.jpg")), device="cuda")
mask = np.asarray(Image.open(HERE / "rocket-mask.png"))
result = torch.empty_like(frame)

with Painter(sys.argv[1] if len(sys.argv) > 1 else None) as painter:
    for _ in range(100):  # your decoder's loop
        painter.inpaint(frame, mask, out=result)
    print("painted on", painter.backend)
Image.fromarray(result.cpu().numpy()).save("painted.png")
