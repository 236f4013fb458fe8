import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from partpaint import PartPaintError
from partpaint.framing.crossings import in_steps
from partpaint.framing.gaps import Gap
from partpaint.framing.windows import Layout
from partpaint.model.file import Model
from partpaint.pictures.strip import even_gaps
from support.scenes import horizon_of, landscape


@settings(max_examples=12)
@given(st.data(), st.sampled_from([0, 1, 37, 193, 260]), st.booleans(), st.integers(0, 9))
def test_blending_keeps_both_pictures_and_paints_all_the_rest(painter, data, gap, vertical, seed):
    sizes = st.sampled_from([(1, 1), (2, 9), (37, 53), (101, 64), (3, 230), (230, 5)])
    pictures = [np.random.default_rng(n).integers(119, 122, (*data.draw(sizes), 3), np.uint8) for n in (0, 1)]
    blended = painter.blend(*pictures, gap, seed, vertical=vertical)
    blended, first, second = (each.swapaxes(0, 1) if vertical else each for each in (blended, *pictures))
    assert blended.shape == (max(len(first), len(second)), first.shape[1] + gap + second.shape[1], 3)
    for picture, left in ((first, 0), (second, first.shape[1] + gap)):
        top = (len(blended) - len(picture)) // 2
        np.testing.assert_array_equal(blended[top : top + len(picture), left : left + picture.shape[1]], picture)
    assert blended.min() > 100 and blended.max() < 140


def test_horizon_and_colour_change_gradually_across_a_wide_gap(painter):
    blended = painter.blend(landscape(160, 200, 60), landscape(160, 200, 90, sky=(220, 160, 200)), 500)
    for values, change in ((horizon_of(blended), 30), (blended[20, :, 0].astype(int), 110)):
        assert np.abs(values[25:] - values[:-25]).max() < change / 5


@pytest.mark.parametrize(("widths", "width"), [([90], 500), ([90], 131), ([60, 70], 700)])
def test_the_ends_of_a_loop_meet(painter, widths, width):
    ramp = np.linspace(40, 210, sum(widths)) + np.linspace(-30, 30, 96)[:, None]
    pictures = np.split(ramp.round().astype(np.uint8), np.cumsum(widths)[:-1], 1)
    strip = painter.panorama(pictures, width, loop=True).astype(int)
    assert strip.shape == (96, width)
    steps = np.abs(np.diff(strip, axis=1, append=strip[:, :1])).mean(0)
    assert steps[-1] <= 1.5 * steps[:-1].max() < 40
    assert np.abs(np.subtract(*painter.panorama(pictures, width).astype(int)[:, [0, -1]].T)).mean() > steps[-1]


@given(st.lists(st.integers(1, 500), min_size=1, max_size=6), st.integers(1, 5000), st.booleans())
def test_a_panoramas_gaps_are_even(widths, spare, loop):
    before, *between, after = even_gaps(widths, sum(widths) + spare, loop)
    assert before + sum(between) + after == spare and abs(before - after) <= 1
    assert np.ptp([*between, before + after] if loop or not between else between) <= 1


def test_a_panorama_keeps_its_pictures_and_repeats_by_seed(painter, photo):
    strip = painter.panorama([photo, photo[10:90, :50], photo[::-1]], 450)
    for place, picture in (
        (np.s_[:, :150], photo),
        (np.s_[10:90, 200:250], photo[10:90, :50]),
        (np.s_[:, 300:], photo[::-1]),
    ):
        np.testing.assert_array_equal(strip[place], picture)
    first, again, other = (painter.panorama(photo[:, :60], 360, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first[:, 150:210], photo[:, :60])
    np.testing.assert_array_equal(first, again)
    assert np.abs(first.astype(int) - other)[:, :150].mean() > 8


@given(st.integers(1, 700), st.sampled_from([(50, 0), (0, 50), (50, 50)]), st.integers(0, 1))
def test_steps_paint_each_pixel_of_a_gap_once_and_see_none_that_is_unpainted(length, shores, axis):
    counts = np.pad(np.zeros((30, length, 1), np.uint8), ((0, 0), shores, (0, 0)), constant_values=1).swapaxes(axis, 1)
    for wave in in_steps(Gap(counts, axis, shores[0], shores[0] + length, 30), Layout.of(Model.load().info), 0):
        for frame in wave:
            assert frame.pixels[frame.stencil.unknown == 0].all()
            frame.pixels[frame.stencil.target][frame.stencil.paints > 0] += 1
    assert (counts == 1).all()


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("float16", 1), ("float64", 1)])
def test_pictures_of_different_kinds_meet_in_one_that_holds_both(painter, photo, dtype, white):
    deep = (photo[..., 1] * (white / 255.5)).astype(dtype)
    blended = painter.blend(deep, np.dstack([photo, np.full((100, 150), 128, np.uint8)]), 200)
    assert (blended.dtype, blended.shape) == (dtype, (100, 500, 4))
    np.testing.assert_array_equal(blended[:, :150], np.dstack([deep] * 3 + [np.full_like(deep, white)]))
    np.testing.assert_array_equal((blended[:, 350:, :3].astype(float) * (255 / white)).round(), photo)
    assert 0.2 < blended[:, 150:350, :3].astype(float).mean() / white < 0.6


def test_what_is_transparent_is_never_copied(painter, photo):
    picture = np.dstack([photo, np.full((100, 150), 255, np.uint8)])
    picture[30:70, 50:100, 3] = 0
    other = np.where(picture[..., 3:] > 0, picture, np.uint8([0, 255, 0, 0]))
    wide, other_wide = (painter.outpaint(each, right=250)[:, 150:] for each in (picture, other))
    np.testing.assert_array_equal(wide, other_wide)
    assert (wide[..., 3] == 255).all()


@pytest.mark.parametrize(
    ("modes", "result"), [(("L", "P"), "RGB"), (("CMYK", "CMYK"), "CMYK"), (("CMYK", "LA"), "RGBA")]
)
def test_pillow_images_come_back_as_one(painter, photo, modes, result):
    first, second = (Image.fromarray(photo).convert(mode) for mode in modes)
    blended = painter.blend(first, second, 20)
    assert blended.mode == result
    np.testing.assert_array_equal(
        np.hstack([first.convert(result), second.convert(result)]), np.delete(blended, np.s_[150:170], 1)
    )


def test_lists_and_batches_are_blended_in_pairs(painter, photo):
    firsts, seconds = np.stack([photo, photo[::-1]]), np.stack([photo[:, ::-1], photo])
    expected = [painter.blend(*pair, 30) for pair in zip(firsts, seconds, strict=True)]
    np.testing.assert_array_equal(painter.blend(firsts, seconds, 30), np.stack(expected), strict=True)
    np.testing.assert_array_equal(painter.blend(list(firsts), list(seconds), 30), expected)


def test_gpu_arrays_give_the_same_loop_and_stay_there(device, painter, photo):
    pictures = [photo[:12, :20], photo[40:48, :10, 0]]
    strip = painter.panorama([device.staged(pictures[0]), pictures[1]], 440, loop=True)
    np.testing.assert_array_equal(strip.to_host(), painter.panorama(pictures, 440, loop=True))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p, photo: p.blend(photo, photo, -1), "gap must be"),
        (lambda p, photo: p.blend(photo, photo, 10**9), "250 megapixels"),
        (lambda p, photo: p.blend([photo] * 2, photo), "2 pictures with 1"),
        (lambda p, photo: p.blend(photo, "b.jpg"), "not a str"),
        (lambda p, photo: p.blend(photo / 1, photo), "divide by 255"),
        (lambda p, photo: p.blend(Image.new("I;16", (9, 9)), Image.fromarray(photo)), "as arrays"),
        (lambda p, photo: p.panorama([], 500), "at least one"),
        (lambda p, photo: p.panorama([photo] * 2, 299), "take 300 pixels"),
        (lambda p, photo: p.panorama(photo, 150, loop=True), "nothing to paint"),
        (lambda p, photo: p.panorama(photo, 500, prompt=" "), "some text"),
    ],
)
def test_bad_input_names_its_cause(painter, photo, call, message):
    with pytest.raises(PartPaintError, match=message):
        call(painter, photo)
