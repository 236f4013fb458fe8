"""A model's weights, laid out for the kernels once and shared by all of its engines. Planning uploads nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import numpy_helper

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.launch import blocks

if TYPE_CHECKING:
    from partpaint_kernels.device.driver import Device


@dataclass(eq=False)
class Constant:
    values: Callable[[], np.ndarray]
    resident: DeviceArray | None = None

    @property
    def address(self) -> int:
        assert self.resident is not None
        return self.resident.address

    def upload(self, device: "Device") -> None:
        if self.resident is None:
            values = self.values()
            self.resident = device.empty(values.shape, values.dtype)
            self.resident[...] = values


class Weights:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.tensors = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Cast" and node.input[0] in self.tensors:
                self.tensors[node.output[0]] = self.tensors[node.input[0]]
        self._constants: dict[object, DeviceArray] = {}

    def values(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self.tensors[name])

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.tensors[name].dims)

    def filters(self, names: list[str], channels: list[int]) -> DeviceArray:
        """[outputs, each source's taps and channels in turn], padded with zeros to multiples of 16.

        Several weights are joined along their inputs.
        """
        outputs, _, *kernel = self.shape(names[0])

        def laid_out() -> np.ndarray:
            weight = np.concatenate([self.values(name) for name in names], 1, dtype=np.float16).transpose(0, 2, 3, 1)
            weight = np.pad(weight, ((0, -outputs % 16), (0, 0), (0, 0), (0, sum(channels) - weight.shape[3])))
            sources = np.split(weight, np.cumsum(channels)[:-1], 3)
            return np.hstack([source.reshape(len(weight), -1) for source in sources])

        shape = (16 * blocks(outputs, 16), kernel[0] * kernel[1] * sum(channels))
        return self._constant(names, shape, np.float16, laid_out)

    def bias(self, names: list[str], outputs: int) -> DeviceArray:
        """The sum of these, which may be none."""

        def summed() -> np.ndarray:
            return np.pad(sum(map(self.values, names), np.zeros(outputs, np.float32)), (0, -outputs % 16))

        return self._constant(names, (16 * blocks(outputs, 16),), np.float32, summed)

    def _constant(
        self, names: list[str], shape: tuple[int, ...], dtype: Any, values: Callable[[], np.ndarray]
    ) -> DeviceArray:
        return self._constants.setdefault((*names, shape), DeviceArray.dense(Constant(values), shape, dtype))
