"""Rewrites a model to compute in float16. TensorRT and ONNX Runtime take precision from the graph alone."""

import onnx
from onnx import TensorProto, helper

from partpaint.model import int8

HALF, FULL = TensorProto.FLOAT16, TensorProto.FLOAT

# These give the type of their first input. Any other node of ours gives float32.
_KEEPS_TYPE = {"LeakyRelu", "Relu", "Concat", "Resize", "Pad", "DepthToSpace", "Halve", "PatchTransmit"}
_WANTS_FULL = {"InstanceNormalization", "GlobalAveragePool", "QuantizeLinear"}


def to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """Convolutions and features in float16. Inputs, outputs, masks and statistics stay float32."""
    converted = onnx.ModelProto()
    converted.CopyFrom(model)
    nodes: list[onnx.NodeProto] = []
    halves = {tensor.name for tensor in model.graph.initializer if tensor.data_type == HALF}
    twins: dict[str, str] = {}  # a value's copy in the other precision

    def cast(name: str, half: bool) -> str:
        if (name in halves) == half:
            return name
        if name not in twins:
            twins[name] = f"{name}.{'half' if half else 'full'}"
            nodes.append(helper.make_node("Cast", [name], [twins[name]], twins[name], to=HALF if half else FULL))
            halves.update([twins[name]] if half else [])
        return twins[name]

    outputs = {output.name for output in model.graph.output}
    for node in converted.graph.node:
        kind, inputs = node.op_type, list(node.input)
        if kind == "Cast":
            twins[node.output[0]] = inputs[0]  # a stored weight
        elif kind in ("Conv", "Concat", "Add", "Mul") or kind in _WANTS_FULL:
            half = kind not in _WANTS_FULL and node.output[0] not in outputs and not inputs[0].startswith(int8.PREFIX)
            node.input[:] = [cast(name, half) for name in inputs]
            halves.update(node.output if half else [])
        elif kind in _KEEPS_TYPE and inputs[0] in halves:
            halves.add(node.output[0])
        nodes.append(node)

    read = {name for node in nodes for name in node.input}
    nodes = [node for node in nodes if node.op_type != "Cast" or node.output[0] in read]
    converted.graph.CopyFrom(
        helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, model.graph.initializer)
    )
    return converted
