"""PatchTransmit as a class-based IPluginV3, the one form that TensorRT 10.3 to 11 all take.

Inputs: features [N, C, H, W] in float16 or float32, and `known` [N, 1, H / patch, W / patch] in
float32. Outputs: the moved features, and the source map [N, H / patch, W / patch] in int32.
"""

import ctypes
import importlib
import math
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from partpaint_kernels.device.array import DeviceArray, Foreign
from partpaint_kernels.device.driver import Device
from partpaint_kernels.device.launch import Launch, blocks
from partpaint_kernels.errors import GpuError
from partpaint_kernels.tensorrt import library
from partpaint_kernels.transmit import transmit_launches, workspace

NAME, VERSION, NAMESPACE = "PatchTransmit", "1", "partpaint"
ALIGNMENT = 256

# TensorRT reduces an exception in a callback to a failure code, so the cause is kept here.
last_failure = threading.local()


def register_plugin(trt: Any = None) -> Any:
    """Registers the plugin, which must happen before an engine that holds it is loaded. Returns its creator.

    `trt` is the module to register with: `tensorrt` by default, or `tensorrt_lean`. Calling again is harmless.
    """
    trt = trt or importlib.import_module("tensorrt")
    if library.is_rtx(trt):  # its parser would abort the process
        raise GpuError("TensorRT-RTX takes no plugins: build with --no-plugin")
    creator, registry = _creator(trt), trt.get_plugin_registry()
    if registry.get_creator(NAME, VERSION, NAMESPACE) is None:
        registry.register_creator(creator, NAMESPACE)
    return creator


def _padded(shape: tuple[int, ...], dtype: Any) -> int:
    return blocks(math.prod(shape) * np.dtype(dtype).itemsize, ALIGNMENT) * ALIGNMENT


class _Fields:
    """The plugin's one field. A collection does not keep what it points to alive, so this does.

    It must hold one element: with NumPy 2, the bindings before 11 misread longer ones.
    """

    def __init__(self, trt: Any, patch: int) -> None:
        self.value = np.array([patch], np.int32)
        self.field = trt.PluginField("patch", self.value, trt.PluginFieldType.INT32)
        self.collection = trt.PluginFieldCollection([self.field])


@cache
def _creator(trt: Any) -> Any:
    """The classes derive from TensorRT's, so they are made for each module. The cache keeps the creator alive."""

    class PatchTransmit(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
        def __init__(self, patch: int) -> None:
            for base in PatchTransmit.__bases__:
                base.__init__(self)
            self.plugin_name, self.plugin_version, self.plugin_namespace = NAME, VERSION, NAMESPACE
            self.num_outputs, self.patch, self.fields = 2, patch, _Fields(trt, patch)
            # In 10.3 the destructor gives up a reference even when it is Python that frees the plugin,
            # which crashes. So Python never frees one; the bindings leak those that they use anyway.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

        def get_capability_interface(self, kind: Any) -> "PatchTransmit":
            return self

        def clone(self) -> "PatchTransmit":
            return PatchTransmit(self.patch)

        def attach_to_context(self, context: Any) -> "PatchTransmit":
            return self.clone()

        def get_fields_to_serialize(self) -> Any:
            return self.fields.collection

        def get_output_data_types(self, input_types: Sequence[Any]) -> list[Any]:
            return [input_types[0], trt.DataType.INT32]

        def get_output_shapes(self, inputs: Sequence[Any], shape_inputs: Any, builder: Any) -> list[Any]:
            source = trt.DimsExprs(3)
            for axis, known_axis in enumerate((0, 2, 3)):
                source[axis] = inputs[1][known_axis]
            return [inputs[0], source]

        def supports_format_combination(self, position: int, tensors: Sequence[Any], input_count: int) -> bool:
            features, this, kinds = tensors[0].desc, tensors[position].desc, trt.DataType
            allowed = ((kinds.HALF, kinds.FLOAT), (kinds.FLOAT,), (features.type,), (kinds.INT32,))[position]
            return bool(this.type in allowed and this.format == trt.TensorFormat.LINEAR)

        def get_workspace_size(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
            batch, channels, height, width = inputs[0].max
            arrays = workspace(batch, height * width // self.patch**2, channels * self.patch**2)
            return sum(_padded(*array) for array in arrays.values())

        def configure_plugin(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
            """There is nothing to choose: one set of kernels serves every shape."""

        def set_tactic(self, tactic: int) -> None:
            """There is one tactic."""

        def on_shape_change(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
            """Compiles and loads the kernels the first time, so that `enqueue` never has to."""
            try:
                self.device = Device.current()
                self.device.load(self._launches(inputs, (0, 0), (0, 0), 0))
            except Exception as error:
                last_failure.error = error
                raise

        def enqueue(
            self, descriptions: Sequence[Any], output_descriptions: Sequence[Any],
            inputs: Sequence[int], outputs: Sequence[int], scratch: int, stream: int,
        ) -> None:  # fmt: skip
            try:
                self.device.enqueue(self._launches(descriptions, inputs, outputs, scratch), stream)
            except Exception as error:
                last_failure.error = error
                raise

        def _launches(
            self, descriptions: Sequence[Any], inputs: Sequence[int], outputs: Sequence[int], scratch: int
        ) -> list[Launch]:
            def view(address: int, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
                return DeviceArray.dense(Foreign(address, self.device), shape, dtype)

            def allocate(shape: tuple[int, ...], dtype: Any) -> DeviceArray:
                nonlocal scratch
                start, scratch = scratch, scratch + _padded(shape, dtype)
                return view(start, shape, dtype)

            shape, dtype = (
                tuple(descriptions[0].dims),
                "float16" if descriptions[0].type == trt.DataType.HALF else "float32",
            )
            x, moved = (view(address, shape, dtype).transpose(0, 2, 3, 1) for address in (inputs[0], outputs[0]))
            grid = (shape[0], shape[2] // self.patch, shape[3] // self.patch)
            known, source = view(inputs[1], grid, np.float32), view(outputs[1], grid, np.int32)
            return transmit_launches(x, known, moved, source, allocate, self.device.gpu)

    class PatchTransmitCreator(trt.IPluginCreatorV3One):
        def __init__(self) -> None:
            trt.IPluginCreatorV3One.__init__(self)
            self.name, self.plugin_version, self.plugin_namespace = NAME, VERSION, NAMESPACE
            self.fields = _Fields(trt, 1)
            self.field_names = self.fields.collection

        def create_plugin(self, name: str, fields: Any, phase: Any) -> PatchTransmit:
            given = {field.name: int(field.data[0]) for field in fields}
            return PatchTransmit(given["patch"])

    return PatchTransmitCreator()
