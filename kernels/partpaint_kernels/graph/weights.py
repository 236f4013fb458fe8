"""A model's weights on the GPU, laid out for the kernels once and shared by all of its engines."""

import numpy as np
import onnx
from onnx import numpy_helper

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.driver import Device


class Weights:
    def __init__(self, graph: onnx.GraphProto, device: Device) -> None:
        self.device = device
        self.tensors = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Cast" and node.input[0] in self.tensors:
                self.tensors[node.output[0]] = self.tensors[node.input[0]]
        self._resident: dict[str, DeviceArray] = {}

    def values(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self.tensors[name])

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.tensors[name].dims)

    def filters(self, name: str, channels: list[int]) -> DeviceArray:
        """[outputs, each source's taps and channels in turn], padded with zeros to multiples of 16."""
        if name not in self._resident:
            weight = self.values(name).astype(np.float16, copy=False).transpose(0, 2, 3, 1)
            weight = np.pad(weight, ((0, -len(weight) % 16), (0, 0), (0, 0), (0, sum(channels) - weight.shape[3])))
            sources = np.split(weight, np.cumsum(channels)[:-1], 3)
            self._upload(name, np.hstack([source.reshape(len(weight), -1) for source in sources]))
        return self._resident[name]

    def bias(self, name: str) -> DeviceArray:
        if name not in self._resident:
            bias = self.values(name).astype(np.float32)
            self._upload(name, np.pad(bias, (0, -len(bias) % 16)))
        return self._resident[name]

    def _upload(self, name: str, values: np.ndarray) -> None:
        self._resident[name] = self.device.empty(values.shape, values.dtype)
        self._resident[name][...] = values
