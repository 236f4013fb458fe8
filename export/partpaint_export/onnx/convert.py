"""Traces a generator and writes one ONNX node for each convolution, layer and stage.

`torch.onnx.export` would dissolve the stages into hundreds of small operators, which no backend
could then swap for a fused form.
"""

import operator
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import fx, nn

from partpaint.errors import PartPaintError
from partpaint.model.file import DOMAIN, ModelInfo, weights_digest
from partpaint_export.generators import layers, stages
from partpaint_export.generators.base import Generator
from partpaint_export.onnx.bodies import OPSET, functions

IR_VERSION = 8  # the first with local functions

# Each traced function's operator, and the attributes that it always has.
OPERATORS: dict[Callable[..., Any], tuple[str, dict[str, Any]]] = {
    operator.add: ("Add", {}),
    operator.mul: ("Mul", {}),
    layers.activate: ("LeakyRelu", {"alpha": 0.2}),
    layers.rectify: ("Relu", {}),
    layers.join: ("Concat", {"axis": 1}),
    layers.double: ("Resize", {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}),
    layers.shuffle: ("DepthToSpace", {"mode": "CRD"}),
    layers.average: ("GlobalAveragePool", {}),
    layers.instance_norm: ("InstanceNormalization", {"epsilon": 1e-5}),
    layers.unit_tanh: ("UnitTanh", {}),
    layers.halve: ("Halve", {}),
    layers.blank: ("Blank", {}),
    layers.coverage: ("Coverage", {}),
    layers.renormalise: ("Renormalise", {}),
    layers.underpaint: ("Underpaint", {}),
    stages.restart: ("Restart", {}),
    stages.moments: ("Moments", {}),
    stages.standardise: ("Standardise", {}),
    stages.repaint: ("Repaint", {}),
    stages.transmit: ("PatchTransmit", {"plugin_version": "1", "plugin_namespace": DOMAIN}),
}


class _Writer:
    def __init__(self, generator: Generator) -> None:
        self.generator, self.functions = generator, functions()
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, TensorProto] = {}
        self.channels = 0  # of the latest convolution

    def add(self, op_type: str, inputs: list[str], name: str, **attributes: Any) -> str:
        function = self.functions.get(op_type)
        count = len(function.output) if function else 1
        outputs = [name] if count == 1 else [f"{name}.{index}" for index in range(count)]
        domain = DOMAIN if function else None
        self.nodes.append(helper.make_node(op_type, inputs, outputs, name, domain=domain, **attributes))
        return name

    def constant(self, name: str, values: np.ndarray) -> str:
        self.initializers[name] = numpy_helper.from_array(values, name)
        return name

    def parameter(self, name: str) -> str:
        """Stored as float16 under its PyTorch name, and widened by a Cast that runtimes fold."""
        values = self.generator.get_parameter(name).detach().cpu().half()
        if not torch.isfinite(values).all():
            raise PartPaintError(f"{name} has values that are not finite in float16: the training has diverged")
        return self.add("Cast", [self.constant(name, values.numpy())], f"{name}.float", to=TensorProto.FLOAT)

    def conv(self, module: str, x: str, name: str) -> str:
        conv = self.generator.get_submodule(module)
        if not isinstance(conv, nn.Conv2d):
            raise PartPaintError(f"cannot export {module}: a {type(conv).__name__} has no deployable form")
        self.channels, pad = conv.out_channels, int(conv.padding[0])
        if conv.padding_mode == "reflect":
            pads = self.constant(f"pad{pad}", np.array([0, 0, pad, pad] * 2, np.int64))
            x, pad = self.add("Pad", [x, pads], f"{name}.padded", mode="reflect"), 0
        weights = [self.parameter(f"{module}.{part}") for part, _ in conv.named_parameters()]
        return self.add("Conv", [x, *weights], name, kernel_shape=conv.kernel_size, strides=conv.stride, pads=[pad] * 4)

    def call(self, function: Any, inputs: list[str], name: str, options: dict[str, Any]) -> str:
        if function not in OPERATORS:
            raise PartPaintError(f"cannot export {name}: it has no deployable form")
        op_type, attributes = OPERATORS[function]
        if function is layers.double:
            inputs += ["", self.constant("twice", np.array([1, 1, 2, 2], np.float32))]
        elif function is layers.instance_norm:
            inputs += [self.constant(f"{v}x{self.channels}", np.full(self.channels, v, np.float32)) for v in (1, 0)]
        elif function is stages.repaint and options.pop("bounded"):
            op_type = "BoundedRepaint"
        return self.add(op_type, inputs, name, **attributes, **options)


def to_onnx(generator: Generator) -> onnx.ModelProto:
    writer = _Writer(generator)
    names: dict[Any, str] = {}
    for node in fx.Tracer(autowrap_modules=(layers, stages)).trace(generator).nodes:  # type: ignore[arg-type]
        if node.op == "placeholder":
            names[node] = node.name
        elif node.op == "get_attr":
            names[node] = writer.parameter(node.target)
        elif node.op == "call_module":
            names[node] = writer.conv(node.target, names[node.args[0]], node.name)
        elif node.target is operator.getitem:
            names[node] = f"{names[node.args[0]]}.{node.args[1]}"
        elif node.op == "output":
            result = node.args[0]
        elif not isinstance(node.target, type):  # the named tuple of results
            names[node] = writer.call(node.target, [names[arg] for arg in node.args], node.name, dict(node.kwargs))

    renamed = {names[result.args[0]]: "painting", names[result.args[1]]: "source"}
    for written in writer.nodes:
        written.output[:] = [renamed.get(name, name) for name in written.output]
    used = {written.op_type for written in writer.nodes}
    info = generator.info
    model = helper.make_model(
        helper.make_graph(writer.nodes, info.generator, *_signature(info), list(writer.initializers.values())),
        functions=[function for name, function in writer.functions.items() if name in used],
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(DOMAIN, 1)],
        ir_version=IR_VERSION,
        producer_name="partpaint",
        producer_version=version("partpaint"),
    )
    helper.set_model_props(model, {**info.to_metadata(), f"{DOMAIN}.weights_sha256": weights_digest(model)})
    return model


def _signature(info: ModelInfo) -> tuple[list[onnx.ValueInfoProto], list[onnx.ValueInfoProto]]:
    def value(name: str, channels: list[int], stride: int = 1, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
        suffix = f"_over_{stride}" if stride > 1 else ""
        sides: list[Any] = [info.trained_size // stride if info.fixed_size else s + suffix for s in ("height", "width")]
        return helper.make_tensor_value_info(name, kind, ["batch", *channels, *sides])

    return (
        [value("image", [3]), value("mask", [1]), value("noise", [info.noise_channels], info.noise_stride)],
        [value("painting", [3]), value("source", [], info.cell_size, TensorProto.INT32)],
    )
