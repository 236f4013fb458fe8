import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from partpaint import PartPaintError
from partpaint.framing.crossings import in_steps
from partpaint.framing.gaps import Gap
from partpaint.framing.windows import Layout
from partpaint.model.file import Model
from partpaint.pictures.strip import even_gaps
from partpaint_bench.distance import against_distance, repetition


def sample(name, height, width):
    return cv2.resize(getattr(skimage.data, name)(), (width, height), interpolation=cv2.INTER_AREA)


def landscape(height, width, horizon, sky=(110, 160, 230), ground=(0.5, 0.8, 0.3)):
    picture = (skimage.data.grass()[:height, :width, None] * ground).astype(np.uint8)
    picture[:horizon] = sky
    return picture


def horizon_of(picture):
    return (picture[..., 2] > 150).sum(0)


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


@pytest.mark.parametrize(
    ("name", "height", "width"), [("gravel", 192, 192), ("brick", 160, 160), ("hubble_deep_field", 160, 184)]
)
def test_contrast_and_detail_hold_three_widths_out_without_repeating(painter, name, height, width):
    strip = painter.outpaint(sample(name, height, width), right=3 * width)
    far = {measure: values[-1] for measure, values in against_distance(strip, width).items()}
    assert 0.7 < far["contrast"] < 1.3 and 0.7 < far["detail"] < 1.3 and far["structure"] > 0.7, far
    assert repetition(strip, 1) < 0.7


def test_the_measures_catch_a_wash_added_noise_and_mirroring():
    photo = sample("coffee", 128, 192)
    wash = photo.mean(1, keepdims=True).repeat(192, 1)
    noisy = wash + np.random.default_rng(0).normal(0, 12, (128, 192, 1))
    measured = against_distance(np.hstack([photo, wash, noisy]), 192)
    assert measured["contrast"][0] < 0.01 and measured["detail"][1] > 0.7 and measured["structure"][1] < 0.5
    assert repetition(np.hstack([photo, photo[:, ::-1]]), 1) > 0.99


def test_a_horizon_stays_level_and_a_lone_object_is_not_repeated(painter):
    picture = cv2.circle(landscape(160, 300, 70), (150, 30), 9, (255, 20, 240), -1)
    wide = painter.outpaint(picture, right=700)[:, 300:]
    assert np.abs(horizon_of(wide) - 70).max() <= 2
    assert (wide[..., 0] < 200).all()


def test_a_subject_is_left_out_even_when_every_piece_holds_some_of_it(painter):
    picture = cv2.ellipse(landscape(160, 160, 40), (80, 105), (50, 40), 0, 0, 360, (240, 40, 40), -1)
    assert painter.panorama(picture, 640)[:, :240, 0].max() < 170


@pytest.mark.parametrize("place", [(12, 130), (100, 30)])
def test_a_small_thing_that_stands_alone_is_not_repeated(painter, place):
    picture = cv2.circle(landscape(160, 200, 40), place, 4, (250, 30, 30), -1)
    strip = painter.panorama(picture, 1000).astype(int)
    assert (np.delete(strip[..., 0] - strip[..., 1], np.s_[400:600], 1) < 100).all()


def test_a_portrait_made_wide_holds_no_copy_of_its_sitter(painter):
    portrait = sample("astronaut", 256, 256)[:, 40:184]
    wide, face = painter.outpaint(portrait, aspect="16:9"), portrait[30:90, 50:95]
    for side in (wide[:, :155], wide[:, -155:]):
        assert max(cv2.matchTemplate(side, each, cv2.TM_CCOEFF_NORMED).max() for each in (face, face[:, ::-1])) < 0.6


def test_the_sky_is_extended_upwards_with_sky_and_the_ground_with_ground(painter):
    tall = painter.outpaint(landscape(160, 200, 40), top=200, bottom=200)
    assert np.abs(tall[:200].astype(int) - (110, 160, 230)).max() <= 6
    assert tall[360:, :, 2].max() < 120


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
