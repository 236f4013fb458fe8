"""Runs an engine and its plugin in an application's own PyCUDA loop: `python jetson_pycuda.py MODEL.engine`.

This is the bare network on one 256 x 256 window. `Painter` adds framing and full-size detail, and
takes PyCUDA arrays too.
"""

import sys
from pathlib import Path

import numpy as np
import pycuda.autoprimaryctx  # noqa: F401  makes the context that TensorRT uses current
import pycuda.driver as cuda
import tensorrt as trt
from PIL import Image

from partpaint.tensorrt import register_plugin

HERE, WINDOW = Path(__file__).parent, (192, 100, 448, 356)

register_plugin()
runtime = trt.Runtime(trt.Logger(trt.Logger.WARNING))
engine = runtime.deserialize_cuda_engine(Path(sys.argv[1]).read_bytes())
if engine is None:
    sys.exit("the engine is from another TensorRT version or GPU: build it here with `partpaint build`")
context, stream = engine.create_execution_context(), cuda.Stream()

inputs = {"image": (1, 3, 256, 256), "mask": (1, 1, 256, 256), "noise": (1, 64, 8, 8)}
for name, shape in inputs.items():
    context.set_input_shape(name, shape)
host, device = {}, {}
for name in (*inputs, "painting", "source"):
    host[name] = cuda.pagelocked_empty(tuple(context.get_tensor_shape(name)), trt.nptype(engine.get_tensor_dtype(name)))
    device[name] = cuda.mem_alloc(host[name].nbytes)
    context.set_tensor_address(name, int(device[name]))

host["mask"][0, 0] = np.asarray(Image.open(HERE / "rocket-mask.png").crop(WINDOW))
host["noise"][...] = np.random.default_rng(0).standard_normal(inputs["noise"])
frame = np.asarray(Image.open(HERE / "rocket.jpg").crop(WINDOW))

for _ in range(100):  # your camera's loop
    host["image"][0] = frame.transpose(2, 0, 1) / 255
    for name in inputs:
        cuda.memcpy_htod_async(device[name], host[name], stream)
    if not context.execute_async_v3(stream.handle):
        sys.exit("TensorRT could not run the engine")
    cuda.memcpy_dtoh_async(host["painting"], device["painting"], stream)
    stream.synchronize()
    painted = np.where(host["mask"], host["painting"].clip(0, 1), host["image"])

Image.fromarray((painted[0].transpose(1, 2, 0) * 255).round().astype(np.uint8)).save("painted.png")
