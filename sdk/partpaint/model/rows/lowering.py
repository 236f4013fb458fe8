"""Rewrites a graph to keep its features in rows. A node that has no such form runs as it is, on planes."""

import itertools
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

from partpaint.model.file import DOMAIN, Model, ModelInfo
from partpaint.model.int8 import Scales, without_int8
from partpaint.model.rows import bodies, tables
from partpaint.model.rows.survey import ROW_WISE, Survey, attributes
from partpaint.model.rows.tables import Table

LEAST_TILES = 64  # at the trained size. With fewer, Winograd's larger weights cost more than it saves


@dataclass
class Feed:
    """The inputs that the rewriting adds."""

    # As initializers, they would be copied twice. They are worked out while the session starts.
    filters: dict[str, Future[np.ndarray]] = field(default_factory=dict)
    tables: dict[Table, list[str]] = field(default_factory=dict)

    def for_mask(self, mask: np.ndarray) -> dict[str, np.ndarray]:
        return {name: future.result() for name, future in self.filters.items()} | self.indices(mask)

    def indices(self, mask: np.ndarray) -> dict[str, np.ndarray]:
        pairs = (zip(names, table.for_mask(mask), strict=True) for table, names in self.tables.items())
        return dict(itertools.chain(*pairs))


def lower(model: Model) -> tuple[onnx.ModelProto, Feed]:
    """A model that runs one picture at a time."""
    model, scales = without_int8(model)
    graph, side = model.proto.graph, model.info.trained_size
    rewriter = _Rewriter(graph, model.info, scales)
    fed = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), [None] * values.ndim)
        for name, values in rewriter.feed.indices(np.zeros((side, side))).items()
    ]
    fed += [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3) for name in rewriter.feed.filters]
    nodes = _needed(rewriter.nodes, {output.name for output in graph.output})
    proto = helper.make_model(
        helper.make_graph(nodes, graph.name, [*graph.input, *fed], graph.output),
        functions=[*model.proto.functions, *bodies.functions()],
        opset_imports=[*model.proto.opset_import, helper.make_opsetid("com.microsoft", 1)],
        ir_version=model.proto.ir_version,
    )
    read = {name for node in nodes for name in node.input}
    proto.graph.initializer.extend(tensor for tensor in graph.initializer if tensor.name in read)
    proto.graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in rewriter.constants.items())
    return proto, rewriter.feed


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto, info: ModelInfo, scales: dict[str, Scales]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self.feed, self._survey, self._trained_size = Feed(), Survey(graph, info), info.trained_size
        self._scales, self._background = scales, ThreadPoolExecutor(1)
        self._in_rows: set[str] = set()  # the values that were made in rows
        self._converted: set[str] = set()
        for node in graph.node:
            if not self._lower(node):
                self._add(node, [self._planes(name) for name in node.input], list(node.output))
        for output in graph.output:
            self._planes(output.name)
        self._background.shutdown(wait=False)

    def _lower(self, node: onnx.NodeProto) -> bool:
        kind, stride = node.op_type, self._survey.strides.get(node.input[0]) if node.input else None
        if not stride or node.output[0] not in self._survey.strides:
            return False
        if kind == "Conv":
            self._convolution(node)
        elif kind == "PatchTransmit":
            cells = self._table(tables.Cells(stride, attributes(node)["patch"]), 2)
            inputs = [self._rows(node.input[0]), self._planes(node.input[1]), *cells]
            self._call("RowTransmit", inputs, [self._made(node.output[0]), node.output[1]])
        elif not self._in_rows.intersection(node.input):
            return False
        elif kind in ("Resize", "Halve"):
            table = self._table((tables.Doubling if kind == "Resize" else tables.Halving)(stride), 1)
            self.nodes.append(helper.make_node("Gather", [self._rows(node.input[0]), *table], self._all_made(node)))
        elif kind in ROW_WISE and self._survey.strides.keys() >= set(node.input):
            self._add(node, [self._rows(name) for name in node.input], self._all_made(node))
        else:
            return False
        return True

    def _convolution(self, node: onnx.NodeProto) -> None:
        survey, name = self._survey, node.output[0]
        source, weights = survey.reflected.get(node.input[0], node.input[0]), survey.weight(node.input[1])
        (outputs, channels, kernel, _), step = weights.shape, attributes(node)["strides"][0]
        bias = survey.weight(node.input[2]) if len(node.input) > 2 else np.zeros(outputs)
        x, y, offsets = self._rows(source), self._made(name), self._constant(f"{name}.offsets", bias.astype(np.float32))
        stride, filters = survey.strides[source], f"{name}.filters"
        scales, zero = self._scales.get(node.input[1].removesuffix(".float")), np.array(0, np.float32)
        sides = (4, 2) if kernel == 3 and step == 1 and not scales else ()
        tile = next((side for side in sides if (self._trained_size // stride // side) ** 2 >= LEAST_TILES), 1)

        if tile > 1:
            inward, of_filters, outward = bodies.winograd_transforms(tile)
            self.feed.filters[filters] = self._background.submit(_transformed, weights, of_filters)
            function, rest = "Winograd", [self._constant(f"inward{tile}", inward)]
            rest.append(self._constant(f"outward{tile}", outward))
        else:
            matrix = weights.transpose(0, 2, 3, 1).reshape(outputs, -1).astype(np.float32)
            function, rest = "Dense", []
            if scales:
                matrix, zero = np.rint(matrix.T / scales.weights).astype(np.int8), np.array(128, np.uint8)
                given = {"scale": scales.input, "middle": zero, "scales": scales.weights}
                function, rest = "Int8", [self._constant(f"{name}.{part}", values) for part, values in given.items()]
                self.nodes.append(helper.make_node("QuantizeLinear", [x, *rest[:2]], [x := f"{name}.steps"]))
            self._constant(filters, matrix)
        if kernel == 1:
            return self._call(f"{function}Product", [x, filters, offsets, *rest], [y])

        reflect = source != node.input[0]
        if not reflect:
            zeros = self._constant(f"{name}.zeros", np.full((1, channels), zero))
            self.nodes.append(helper.make_node("Concat", [x, zeros], [x := f"{name}.padded"], axis=0))
        table = self._table(tables.Tiles(stride, tile, step, reflect, channels, survey.reach(name)), 2)
        shape = self._constant(f"{name}.shape", np.array([-1, outputs], np.int64))
        self._call(f"{function}Conv", [x, *table, shape, filters, offsets, *rest], [y])

    def _rows(self, name: str) -> str:
        if name not in self._in_rows and name not in self._converted:
            self._converted.add(name)
            self._call("ToRows", [name], [f"{name}.rows"])
        return f"{name}.rows"

    def _planes(self, name: str) -> str:
        if name in self._in_rows and name not in self._converted:
            self._converted.add(name)
            self._call("ToPlanes", [f"{name}.rows", *self._table(tables.Size(self._survey.strides[name]), 1)], [name])
        return name

    def _made(self, name: str) -> str:
        self._in_rows.add(name)
        return f"{name}.rows"

    def _all_made(self, node: onnx.NodeProto) -> list[str]:
        return [self._made(name) for name in node.output]

    def _table(self, table: Table, count: int) -> list[str]:
        return self.feed.tables.setdefault(table, [f"table{len(self.feed.tables)}.{index}" for index in range(count)])

    def _constant(self, name: str, values: np.ndarray) -> str:
        self.constants[name] = values
        return name

    def _call(self, function: str, inputs: list[str], outputs: list[str]) -> None:
        self.nodes.append(helper.make_node(function, inputs, outputs, domain=DOMAIN))

    def _add(self, node: onnx.NodeProto, inputs: list[str], outputs: list[str]) -> onnx.NodeProto:
        self.nodes.append(copy := onnx.NodeProto())
        copy.CopyFrom(node)
        copy.input[:], copy.output[:] = inputs, outputs
        return copy


def _transformed(weights: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """[taps, inputs, outputs]. Small products, so that BLAS starts no threads to spin beside ONNX Runtime's."""
    outputs, inputs = weights.shape[:2]
    filters = np.empty((len(transform), inputs, outputs), np.float32)
    np.matmul(
        transform, weights.reshape(outputs, inputs, 9).astype(np.float32).transpose(1, 2, 0), filters.swapaxes(0, 1)
    )
    return filters


def _needed(nodes: list[onnx.NodeProto], names: set[str]) -> list[onnx.NodeProto]:
    kept = []
    for node in reversed(nodes):
        if names.intersection(node.output):
            kept.append(node)
            names.update(node.input)
    return kept[::-1]
