"""The CPU's form of PatchTransmit: unknown cells against known ones only, a block at a time."""

import onnx
from onnx import parser

from partpaint.model.file import DOMAIN

# For one picture at a time: on a CPU, batching gains nothing.
_BODY = f"""<domain: "{DOMAIN}", opset_import: ["": 17]>
PatchTransmit <patch, plugin_version, plugin_namespace> (x, known) => (moved, source) {{
    whole = Constant <value = float {{0.999}}> ()
    tiny = Constant <value = float {{0.000001}}> ()
    zero = Constant <value = int64 {{0}}> ()
    one = Constant <value = int64 {{1}}> ()
    block = Constant <value = int64[1] {{256}}> ()
    almost_block = Constant <value = int64[1] {{255}}> ()
    second = Constant <value = int64[1] {{1}}> ()
    vector = Constant <value = int64[1] {{-1}}> ()
    matrix = Constant <value = int64[2] {{0, -1}}> ()
    first = Constant <value = int64[1] {{0}}> ()
    grid = SpaceToDepth <blocksize: int = @patch> (x)
    single = Squeeze (grid, first)
    columns = Reshape (single, matrix)
    cells = Transpose (columns)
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
    raw_keys = Gather (cells, key_cells)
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
                                                => (bool still, int64[N] after) {{
        still = Identity (going)
        start = Mul (turn, block)
        stop = Add (start, block)
        these = Slice (query_cells, start, stop)
        queries = Gather (cells, these)
        scores = MatMul (queries, keys)
        top, best = TopK <axis = 1> (scores, second)
        best_keys = Reshape (best, vector)
        best_cells = Gather (key_cells, best_keys)
        after = ScatterElements (before, these, best_cells)
    }}>
    gathered = Gather (cells, chosen)
    moved_columns = Transpose (gathered)
    grid_shape = Shape (grid)
    moved_grid = Reshape (moved_columns, grid_shape)
    moved = DepthToSpace <blocksize: int = @patch, mode = "DCR"> (moved_grid)
    known_shape = Shape <start = 1> (known)
    chosen_map = Reshape (chosen, known_shape)
    source = Cast <to = 6> (chosen_map)
}}"""


def with_listed_transmit(model: onnx.ModelProto) -> onnx.ModelProto:
    swapped = onnx.ModelProto()
    swapped.CopyFrom(model)
    for function in swapped.functions:
        if function.name == "PatchTransmit":
            function.CopyFrom(parser.parse_function(_BODY))
    return swapped
