"""The nodes that work on features in rows, [positions, channels], of one picture."""

from functools import cache

import numpy as np
from onnx import FunctionProto, parser

from partpaint.model.file import DOMAIN

# Winograd's F(tile, 3): the transforms of the input, of the filter, and to the result (Lavin and Gray, 2016).
_WINOGRAD = {
    2: (
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
        [[1, 1, 1, 0], [0, 1, -1, -1]],
    ),
    4: (
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
        np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    ),
}


@cache
def winograd_transforms(tile: int) -> tuple[np.ndarray, ...]:
    """Each along both axes at once, since one product with a small matrix is faster than two."""
    return tuple(np.kron(matrix, matrix).astype(np.float32) for matrix in _WINOGRAD[tile])


_TO_ROWS = """ToRows (planes) => (rows) {
    last = Transpose <perm = [0, 2, 3, 1]> (planes)
    rows = Flatten <axis = 3> (last)
}"""

_TO_PLANES = """ToPlanes (rows, size) => (planes) {
    last = Reshape (rows, size)
    planes = Transpose <perm = [0, 3, 1, 2]> (last)
}"""

_WINOGRAD_CONV = """WinogradConv (x, reads, places, shape, filters, bias, inward, outward) => (y) {
    matrices = Constant <value = int64[3] {0, 0, -1}> ()
    tiles = Scan <num_scan_inputs = 1, body = band (int32[lanes, taps, n] these) => (float[lanes, area, m] results) {
        gathered = Gather (x, these)
        flat = Reshape (gathered, matrices)
        transformed = MatMul (inward, flat)
        stack_shape = Shape (gathered)
        stack = Reshape (transformed, stack_shape)
        products = MatMul (stack, filters)
        flat_products = Reshape (products, matrices)
        results = MatMul (outward, flat_products)
    }> (reads)
    rows = Reshape (tiles, shape)
    ordered = Gather (rows, places)
    y = Add (ordered, bias)
}"""


def _direct(name: str, weights: str, product: str) -> tuple[str, str]:
    """A 1x1 convolution, which is one product, and a 3x3 one, which gathers its taps first."""
    conv = f"""{name}Conv (x, reads, places, shape, {weights}) => (y) {{
        tiles = Scan <num_scan_inputs = 1, body = band (int32[count, taps] these) => (float[count, outputs] results) {{
            gathered = Gather (x, these)
            flat = Flatten (gathered)
            results = {product}
        }}> (reads)
        rows = Reshape (tiles, shape)
        y = Gather (rows, places)
    }}"""
    return f"{name}Product (flat, {weights}) => (y) {{ y = {product} }}", conv


_DENSE = _direct("Dense", "filters, bias", "Gemm <transB = 1> (flat, filters, bias)")
# Its input is unsigned, about `middle`, since that is what x86 multiplies by signed weights.
_INT8 = _direct(
    "Int8",
    "filters, bias, scale, middle, scales",
    'com.microsoft.MatMulIntegerToFloat (flat, filters, scale, scales, middle, "", bias)',
)

# Unknown cells against known ones only, a block at a time.
_TRANSMIT = """RowTransmit (x, known, members, places) => (moved, source) {
    whole = Constant <value = float {0.999}> ()
    tiny = Constant <value = float {0.000001}> ()
    zero = Constant <value = int64 {0}> ()
    one = Constant <value = int64 {1}> ()
    block = Constant <value = int64[1] {512}> ()
    almost_block = Constant <value = int64[1] {511}> ()
    second = Constant <value = int64[1] {1}> ()
    vector = Constant <value = int64[1] {-1}> ()
    cover = Reshape (known, vector)
    is_known = Greater (cover, whole)
    is_unknown = Not (is_known)
    most = ReduceMax (cover)
    any_known = Greater (most, whole)
    moves = And (is_unknown, any_known)
    count = Size (cover)
    own = Range (zero, count, one)
    stays = Not (moves)
    key_cells = Compress (own, stays)
    query_cells = Compress (own, moves)
    key_members = Gather (members, key_cells)
    key_rows = Gather (x, key_members)
    raw_keys = Flatten (key_rows)
    squares = Mul (raw_keys, raw_keys)
    floored = Add (squares, tiny)
    energy = ReduceSum (floored, second)
    length = Sqrt (energy)
    unit_keys = Div (raw_keys, length)
    keys = Transpose (unit_keys)
    query_count = Shape (query_cells)
    rounded = Add (query_count, almost_block)
    block_count = Div (rounded, block)
    blocks = Squeeze (block_count)
    chosen = Loop (blocks, "", own) <body = search (int64 turn, bool going, int64[N] before)
                                                => (bool still, int64[N] after) {
        still = Identity (going)
        start = Mul (turn, block)
        stop = Add (start, block)
        these = Slice (query_cells, start, stop)
        query_members = Gather (members, these)
        query_rows = Gather (x, query_members)
        queries = Flatten (query_rows)
        scores = MatMul (queries, keys)
        best = ArgMax <axis = 1> (scores)
        best_keys = Reshape (best, vector)
        best_cells = Gather (key_cells, best_keys)
        after = ScatterElements (before, these, best_cells)
    }>
    chosen_members = Gather (members, chosen)
    listed = Reshape (chosen_members, vector)
    origins = Gather (listed, places)
    moved = Gather (x, origins)
    known_shape = Shape <start = 1> (known)
    chosen_map = Reshape (chosen, known_shape)
    source = Cast <to = 6> (chosen_map)
}"""


def functions() -> list[FunctionProto]:
    header = f'<domain: "{DOMAIN}", opset_import: ["": 17, "com.microsoft": 1]>\n'
    texts = _TO_ROWS, _TO_PLANES, _WINOGRAD_CONV, *_DENSE, *_INT8, _TRANSMIT
    return [parser.parse_function(header + text) for text in texts]
