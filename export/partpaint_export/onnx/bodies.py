"""The body of each node in the partpaint domain, in standard operators that TensorRT also parses.

Each mirrors the function of the same name in `generators/`. Features may be float16 or float32;
masks and statistics are always float32.
"""

from onnx import FunctionProto, parser

from partpaint.model.file import DOMAIN, QUERY_CHUNKS

OPSET = 17

_UNIT_TANH = """UnitTanh (x) => (y) {
    wide = Cast <to = 1> (x)
    twice = Add (wide, wide)
    y = Sigmoid (twice)
}"""

_BLANK = """Blank (image, mask) => (part, known) {
    one = Constant <value = float {1}> ()
    known = Sub (one, mask)
    part = Mul (image, known)
}"""

_HALVE = """Halve (x) => (y) {
    starts = Constant <value = int64[2] {0, 0}> ()
    ends = Constant <value = int64[2] {2147483647, 2147483647}> ()
    axes = Constant <value = int64[2] {2, 3}> ()
    steps = Constant <value = int64[2] {2, 2}> ()
    y = Slice (x, starts, ends, axes, steps)
}"""

_COVERAGE = """Coverage (seen) => (gain) {
    least = Constant <value = float {0.1}> ()
    flags = Sign (seen)
    share = AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], count_include_pad = 1> (flags)
    any = Sign (share)
    divisor = Max (share, least)
    gain = Div (any, divisor)
}"""

_RENORMALISE = """Renormalise (x, gain, bias) => (y) {
    axes = Constant <value = int64[2] {1, 2}> ()
    wide = Cast <to = 1> (x)
    wide_bias = Cast <to = 1> (bias)
    column = Unsqueeze (wide_bias, axes)
    any = Sign (gain)
    shift = Mul (column, any)
    scaled = Mul (wide, gain)
    y = Add (scaled, shift)
}"""

_RESTART = """Restart <limit> (distribution, noise) => (y, mean, log_variance) {
    zero = Constant <value = float {0}> ()
    half = Constant <value = float {0.5}> ()
    bound = Constant <value_float: float = @limit> ()
    wide = Cast <to = 1> (distribution)
    mean, free = Split <axis = 1> (wide)
    squashed = Tanh (free)
    held = Mul (squashed, bound)
    is_bounded = Greater (bound, zero)
    log_variance = Where (is_bounded, held, free)
    log_deviation = Mul (log_variance, half)
    deviation = Exp (log_deviation)
    spread = Mul (deviation, noise)
    y = Add (mean, spread)
}"""

# Both regions' sums come from one matrix product with the two columns of weights. Squares are taken
# about the hole's mean: its deviation is a divisor, and a hole of two positions would lose it to rounding.
_MOMENTS = """Moments <correction, variance_floor, deviation_floor> (x, known) => (part_mean, part_std, mean, std) {
    zero = Constant <value = float {0}> ()
    one = Constant <value = float {1}> ()
    least = Constant <value = float {0.001}> ()
    lost = Constant <value_float: float = @correction> ()
    least_variance = Constant <value_float: float = @variance_floor> ()
    least_deviation = Constant <value_float: float = @deviation_floor> ()
    as_column = Constant <value = int64[4] {0, 1, -1, 1}> ()
    last = Constant <value = int64[1] {2}> ()
    second = Constant <value = int64[1] {1}> ()
    flat = Constant <value = int64[3] {0, 0, -1}> ()
    wide = Cast <to = 1> (x)
    flat_rows = Reshape (wide, flat)
    rows = Unsqueeze (flat_rows, second)
    part = Reshape (known, as_column)
    hole = Sub (one, part)
    weights = Concat <axis = 3> (part, hole)
    count = ReduceSum (weights, last)
    total = Max (count, least)
    sums = MatMul (rows, weights)
    means = Div (sums, total)
    part_column, hole_column = Split <axis = 3> (means)
    centred = Sub (rows, hole_column)
    squares = Mul (centred, centred)
    square_sums = MatMul (squares, weights)
    mean_squares = Div (square_sums, total)
    offsets = Sub (means, hole_column)
    squared_means = Mul (offsets, offsets)
    difference = Sub (mean_squares, squared_means)
    variance = Max (difference, zero)
    spare = Sub (total, lost)
    freedom = Max (spare, least)
    factor = Div (total, freedom)
    unbiased = Mul (variance, factor)
    floored = Add (unbiased, least_variance)
    root = Sqrt (floored)
    deviations = Add (root, least_deviation)
    channel_means = Transpose <perm = [0, 2, 1, 3]> (means)
    channel_deviations = Transpose <perm = [0, 2, 1, 3]> (deviations)
    part_mean, mean = Split <axis = 3> (channel_means)
    part_std, std = Split <axis = 3> (channel_deviations)
}"""

_STANDARDISE = """Standardise (x, known, mean, std) => (y) {
    one = Constant <value = float {1}> ()
    wide = Cast <to = 1> (x)
    centred = Sub (wide, mean)
    scaled = Div (centred, std)
    hole = Sub (one, known)
    y = Mul (scaled, hole)
}"""


def _repaint(name: str, gamma_operator: str) -> str:
    return f"""{name} (x, known, affine, part_mean, part_std, mean, std) => (y) {{
        one = Constant <value = float {{1}}> ()
        wide = Cast <to = 1> (x)
        wide_affine = Cast <to = 1> (affine)
        free, beta = Split <axis = 1> (wide_affine)
        gamma = {gamma_operator} (free)
        gain = Add (gamma, one)
        ratio = Div (part_std, std)
        centred = Sub (wide, mean)
        scaled = Mul (centred, ratio)
        transferred = Add (scaled, part_mean)
        rebalanced = Mul (gain, transferred)
        repainted = Add (rebalanced, beta)
        hole = Sub (one, known)
        kept = Mul (wide, known)
        filled = Mul (repainted, hole)
        y = Add (kept, filled)
    }}"""


def _patch_transmit() -> str:
    """Masked all-pairs, since TensorRT-RTX has no NonZero, in chunks of queries to bound its memory.

    Each chunk adds a zero made from the one before it. Without that dependency, TensorRT keeps all
    their scores at once; a loop would do the same job, but cannot be captured in a CUDA graph.
    """
    chunks = range(QUERY_CHUNKS)
    searches = "".join(
        f"""
        ready{i} = Add (queries{i}, {f"after{i - 1}" if i else "zero"})
        similarity{i} = MatMul (ready{i}, keys)
        scores{i} = Add (similarity{i}, penalty)
        best{i} = ArgMax <axis = 2, keepdims = 1> (scores{i})"""
        + (f"\nfound{i} = Cast <to = 1> (best{i})\nafter{i} = Min (found{i}, zero)" if i + 1 in chunks else "")
        for i in chunks
    )
    return f"""PatchTransmit <patch, plugin_version, plugin_namespace> (x, known) => (moved, source) {{
        zero = Constant <value = float {{0}}> ()
        whole = Constant <value = float {{0.999}}> ()
        tiny = Constant <value = float {{0.000001}}> ()
        barred = Constant <value = float {{-4}}> ()
        first = Constant <value = int64 {{0}}> ()
        step = Constant <value = int64 {{1}}> ()
        channels = Constant <value = int64[1] {{1}}> ()
        flat = Constant <value = int64[3] {{0, 0, -1}}> ()
        grid = SpaceToDepth <blocksize: int = @patch> (x)
        cells = Reshape (grid, flat)
        wide = Cast <to = 1> (cells)
        squares = Mul (wide, wide)
        floored = Add (squares, tiny)
        energy = ReduceSum (floored, channels)
        length = Sqrt (energy)
        keys = Div (wide, length)
        queries = Transpose <perm = [0, 2, 1]> (keys)
        cover = Reshape (known, flat)
        is_known = Greater (cover, whole)
        penalty = Where (is_known, zero, barred)
        {", ".join(f"queries{i}" for i in chunks)} = Split <axis = 1> (queries){searches}
        joined = Concat <axis = 1> ({", ".join(f"best{i}" for i in chunks)})
        best = Transpose <perm = [0, 2, 1]> (joined)
        most = ReduceMax <axes = [2]> (cover)
        none_known = LessOrEqual (most, whole)
        stays = Or (is_known, none_known)
        cover_shape = Shape (cover)
        last = Constant <value = int64 {{2}}> ()
        count = Gather (cover_shape, last)
        own = Range (first, count, step)
        chosen = Where (stays, own, best)
        cells_shape = Shape (cells)
        picks = Expand (chosen, cells_shape)
        gathered = GatherElements <axis = 2> (cells, picks)
        grid_shape = Shape (grid)
        moved_grid = Reshape (gathered, grid_shape)
        moved = DepthToSpace <blocksize: int = @patch, mode = "DCR"> (moved_grid)
        known_shape = Shape (known)
        chosen_grid = Reshape (chosen, known_shape)
        chosen_map = Squeeze (chosen_grid, channels)
        source = Cast <to = 6> (chosen_map)
    }}"""


def _underpaint() -> str:
    pyramid = "".join(
        f"""
        level{stride} = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (level{stride // 2})
        colour{stride}, known{stride} = Split <axis = 1> (level{stride}, three_and_one)"""
        for stride in (8, 16, 32, 64)
    )
    washes = "".join(
        f"""
        weight{stride} = Max (known{stride}, quarter)
        own{stride} = Div (colour{stride}, weight{stride})
        share{stride} = Div (known{stride}, weight{stride})
        rest{stride} = Sub (one, share{stride})
        inherited{stride} = Mul (rest{stride}, wash{stride})
        mixed{stride} = Add (own{stride}, inherited{stride})
        scales{stride} = Constant <value = float[4] {{1, 1, {factor}, {factor}}}> ()
        wash{stride // factor} = Resize <mode = "linear"> (mixed{stride}, "", scales{stride})"""
        for stride, factor in ((64, 2), (32, 2), (16, 2), (8, 8))
    )
    # SpaceToDepth puts the channel last; PyTorch's pixel_unshuffle puts it first.
    order = ", ".join(str(8 * (i % 4) + i // 4) for i in range(32))
    return f"""Underpaint (image, mask) => (x, wash1, known4, known8, known16, known32) {{
        quarter = Constant <value = float {{0.25}}> ()
        one = Constant <value = float {{1}}> ()
        two = Constant <value = float {{2}}> ()
        four = Constant <value = float {{4}}> ()
        least = Constant <value = float {{0.0001}}> ()
        three_and_one = Constant <value = int64[2] {{3, 1}}> ()
        order = Constant <value = int64[32] {{{order}}}> ()
        known = Sub (one, mask)
        part = Mul (image, known)
        level1 = Concat <axis = 1> (part, known)
        level4 = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (level1)
        colour4, known4 = Split <axis = 1> (level4, three_and_one){pyramid}
        mean = GlobalAveragePool (level64)
        mean_colour, mean_known = Split <axis = 1> (mean, three_and_one)
        divisor = Max (mean_known, least)
        wash64 = Div (mean_colour, divisor){washes}
        covered = Mul (wash1, known)
        difference = Sub (part, covered)
        detail = Mul (difference, four)
        stretched = Mul (wash1, four)
        centred = Sub (stretched, two)
        stack = Concat <axis = 1> (detail, centred, known, mask)
        blocks = SpaceToDepth <blocksize = 2> (stack)
        x = Gather <axis = 1> (blocks, order)
    }}"""


def functions() -> dict[str, FunctionProto]:
    texts = (
        *(_UNIT_TANH, _BLANK, _HALVE, _COVERAGE, _RENORMALISE, _RESTART, _MOMENTS, _STANDARDISE),
        *(_repaint("Repaint", "Identity"), _repaint("BoundedRepaint", "Tanh"), _patch_transmit(), _underpaint()),
    )
    parsed = (parser.parse_function(f'<domain: "{DOMAIN}", opset_import: ["": {OPSET}]>\n{text}') for text in texts)
    return {function.name: function for function in parsed}
