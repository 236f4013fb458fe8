import numpy as np


def assert_transmitted(x, known, moved, source):
    """`x` and `moved` are [N, H, W, C]. Near-ties may fall either way, so scores are compared, not indices."""
    batch, height, width = known.shape
    patch = x.shape[1] // height

    def cells(values):
        return values.reshape(batch, height, patch, width, -1).swapaxes(2, 3).reshape(batch, height * width, -1)

    for features, result, is_known, chosen in zip(
        cells(x), cells(moved), known.reshape(batch, -1) > 0.999, source.reshape(batch, -1), strict=True
    ):
        moves = ~is_known & is_known.any()
        np.testing.assert_array_equal(chosen[~moves], np.flatnonzero(~moves))
        np.testing.assert_array_equal(result, features[chosen])
        if moves.any():
            unit = features / np.linalg.norm(features.astype(np.float64), axis=1, keepdims=True)
            assert is_known[chosen].all()
            best = (unit[moves] @ unit[is_known].T).max(1)
            # Rounding both unit vectors to float16 moves a score by about 2**-11 / sqrt(depth).
            np.testing.assert_allclose((unit[moves] * unit[chosen[moves]]).sum(1), best, atol=5e-4, rtol=0)
