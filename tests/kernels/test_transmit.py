import numpy as np
import pytest

from partpaint_kernels.transmit import transmit_launches
from support.transmit import assert_transmitted


def transmit(device, x, known, planar=False):
    def resident(values):
        return device.staged(values.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1) if planar else device.staged(values)

    moved, source = resident(np.full_like(x, np.nan)), device.empty(known.shape, np.int32)
    launches = transmit_launches(resident(x), device.staged(known), moved, source, device.empty, device.gpu)
    device.load(launches)
    device.enqueue(launches, device.stream)
    return moved.to_host(), source.to_host()


@pytest.mark.parametrize(
    ("patch", "dtype", "planar"),
    [(1, "float16", False), (2, "float16", False), (1, "float32", True), (2, "float16", True)],
)
def test_any_count_of_known_cells(device, patch, dtype, planar):
    """None, all, one, all but one, and counts that fill no tile, in one batch."""
    random, counts = np.random.default_rng(patch), (0, 17 * 19, 1, 17 * 19 - 1, 67, 200)
    x = random.standard_normal((len(counts), 17 * patch, 19 * patch, 64)).astype(dtype)
    known = np.stack([random.permutation(17 * 19).reshape(17, 19) < count for count in counts]).astype(np.float32)
    known[known == 0] = random.choice([0, 0.9375], int((known == 0).sum()))  # nearly known is unknown
    assert_transmitted(x, known, *transmit(device, x, known, planar))


def test_more_cells_than_one_listing_block_and_scores_that_are_all_negative(device):
    random = np.random.default_rng(0)
    known = (random.random((1, 48, 50)) < 0.1).astype(np.float32)
    x = ((random.random((1, 48, 50, 16)) + 0.1) * (1e6 * known - 3e5)[..., None]).astype(np.float32)  # past float16
    assert_transmitted(x, known, *transmit(device, x, known))


def test_the_first_of_equal_cells_wins(device):
    x, known = np.ones((1, 16, 16, 64), np.float16), np.ones((1, 16, 16), np.float32)
    known[0, :2] = 0
    assert (transmit(device, x, known)[1][0, :2] == 32).all()


def test_features_that_are_not_finite_still_point_at_known_cells(device):
    x, known = np.full((1, 4, 4, 64), np.nan, np.float16), np.zeros((1, 4, 4), np.float32)
    known[0, 1, 1] = 1
    assert (transmit(device, x, known)[1] == 5).all()


@pytest.mark.parametrize(("side", "patch"), [(128, 1), (64, 2), (128, 2)])
def test_the_generators_own_shapes(device, side, patch):
    x = np.random.default_rng(0).standard_normal((2, side * patch, side * patch, 64)).astype(np.float16)
    known = np.zeros((2, side, side), np.float32)
    known[0, side // 4 : -side // 4, side // 4 : -side // 4] = known[1, :, 9:] = 1
    assert_transmitted(x, known, *transmit(device, x, known))
