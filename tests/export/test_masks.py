import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from partpaint import PartPaintError
from partpaint_export.masks import KINDS, MaskSet
from support.commands import python, refusal, succeed


def draw(source, seed=0, size=(256, 256), hidden=None):
    return MaskSet(source, hidden).draw(np.random.default_rng(seed), *size)


@given(st.sampled_from(KINDS), st.integers(0, 999), st.integers(8, 300), st.integers(8, 300))
def test_a_mask_hides_some_and_not_all_and_follows_its_seed(kind, seed, height, width):
    hole = draw(kind, seed, (height, width))
    assert hole.dtype == bool and hole.shape == (height, width)
    assert hole.any() and not hole.all()
    np.testing.assert_array_equal(hole, draw(kind, seed, (height, width)))


@pytest.mark.parametrize(
    ("kind", "width", "known"),
    [
        ("four-side", 256, np.s_[64:192, 64:192]),
        ("two-side", 512, np.s_[:, 128:384]),
        ("one-side", 512, np.s_[:, :256]),
    ],
)
def test_regular_extensions_are_the_papers(kind, width, known):
    expected = np.ones((256, width), bool)
    expected[known] = False
    np.testing.assert_array_equal(draw(kind, size=(256, width)), expected)


def test_irregular_masks_span_the_papers_range_and_are_not_boxes():
    holes = [draw("irregular", seed) for seed in range(100)]
    shares = np.mean(holes, (1, 2))
    assert 0.5 <= shares.min() < 0.55 and 0.85 < shares.max() <= 0.9
    filled = [(~hole).sum() / np.prod(cv2.boundingRect((~hole).view(np.uint8))[2:]) for hole in holes]
    assert np.median(filled) < 0.75


def test_a_gap_is_one_band_with_a_picture_on_each_side():
    for seed in range(20):
        hole = draw("gap", seed)
        assert (hole == hole[0]).all()
        assert not hole[0, 0] and np.count_nonzero(np.diff(hole[0])) == 2


def test_the_training_mix_runs_from_specks_to_nearly_all():
    shares = np.array([draw("mixed", seed, (128, 128)).mean() for seed in range(600)])
    assert shares.min() < 0.03 and 0.94 < shares.max() <= 0.97
    assert 0.3 < shares.mean() < 0.4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("hidden", [(1, 5), (40, 50), (93, 97)])
def test_the_hidden_share_can_be_chosen(kind, hidden):
    for seed in range(4):
        assert hidden[0] <= 100 * draw(kind, seed, (128, 192), hidden).mean() <= hidden[1]


def test_a_folders_masks_are_scaled_and_bad_ones_are_named(tmp_path, caplog):
    left = np.zeros((40, 40), np.uint8)
    left[:, :10] = 255
    Image.fromarray(left).save(tmp_path / "left.png")
    Image.new("L", (40, 40), 255).save(tmp_path / "full.png")
    Image.new("L", (40, 40), 0).save(tmp_path / "empty.png")
    (tmp_path / "broken.png").write_text("not a picture")
    masks, rng = MaskSet(tmp_path), np.random.default_rng(0)
    for _ in range(20):
        np.testing.assert_array_equal(masks.draw(rng, 64, 128), np.broadcast_to(np.arange(128) < 32, (64, 128)))
    assert [caplog.text.count(name) for name in ("full.png", "empty.png", "broken.png")] == [1, 1, 1]
    with pytest.raises(PartPaintError, match="cannot draw"):
        draw(tmp_path, hidden=(50, 90))


def test_the_command_writes_a_set_that_reads_back(tmp_path):
    arguments = "masks", "irregular", "--count", 3, "--size", "96x64", "--hidden", "90:97", "-o"
    succeed(*arguments, tmp_path / "set")
    written = [np.asarray(Image.open(path)) for path in sorted((tmp_path / "set").iterdir())]
    assert len({mask.tobytes() for mask in written}) == 3
    assert all(mask.shape == (64, 96) and 0.9 <= (mask == 255).mean() <= 0.97 for mask in written)
    assert any(np.array_equal(draw(tmp_path / "set", size=(64, 96)), mask > 0) for mask in written)
    assert "not empty" in refusal(*arguments, tmp_path / "set")


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--hidden", "50:99", "1 to 97"), ("--size", "0x5", "at least 8x8"), ("--size", "90000x90000", "megapixels")],
)
def test_the_command_refuses_what_it_cannot_draw(tmp_path, option, value, message):
    assert message in refusal("masks", "gap", option, value, "-o", tmp_path / "set")
    assert not (tmp_path / "set").exists()


def test_masks_need_no_torch():
    result = python("-c", "import sys; from partpaint_export.masks import MaskSet; print('torch' in sys.modules)")
    assert result.stdout.strip() == "False", result.stderr
