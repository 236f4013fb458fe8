import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw, ImageFont

from partpaint.framing.scenery.distinctive.sun import glare
from partpaint_bench.distance import against_distance, repetition
from support.scenes import horizon_of, landscape, sample


def likeness(picture, part):
    """The best correlation with the part, mirrored or stretched."""
    views = (cv2.resize(part[:, ::way], None, fx=wide, fy=1) for way in (1, -1) for wide in (0.7, 0.85, 1, 1.2, 1.4))
    return max(cv2.matchTemplate(picture, view, cv2.TM_CCOEFF_NORMED).max() for view in views)


@pytest.mark.parametrize(
    ("name", "height", "width"), [("gravel", 192, 192), ("brick", 160, 160), ("hubble_deep_field", 160, 184)]
)
def test_contrast_and_detail_hold_three_widths_out_without_repeating(painter, name, height, width):
    strip = painter.outpaint(sample(name, height, width), right=3 * width)
    far = {measure: values[-1] for measure, values in against_distance(strip, width).items()}
    assert 0.7 < far["contrast"] < 1.3 and 0.7 < far["detail"] < 1.3 and far["structure"] > 0.7, far
    assert repetition(strip, 1) < 0.7


@pytest.mark.parametrize("side", [128, 200])
def test_a_coarse_texture_is_no_subject(painter, side):
    photo = (skimage.data.gravel()[:side, :side, None] * (1.0, 0.8, 0.6)).astype(np.uint8)
    far = against_distance(painter.outpaint(photo, right=3 * side), side)
    assert far["contrast"][-1] > 0.8 and far["detail"][-1] > 0.8, far


def test_the_measures_catch_a_wash_added_noise_and_mirroring():
    photo = sample("coffee", 128, 192)
    wash = photo.mean(1, keepdims=True).repeat(192, 1)
    noisy = wash + np.random.default_rng(0).normal(0, 12, (128, 192, 1))
    measured = against_distance(np.hstack([photo, wash, noisy]), 192)
    assert measured["contrast"][0] < 0.01 and measured["detail"][1] > 0.7 and measured["structure"][1] < 0.5
    assert repetition(np.hstack([photo, photo[:, ::-1]]), 1) > 0.99
    assert repetition(np.hstack([photo[:, :128], cv2.resize(photo[:, :128], (180, 128))]), 0.25) > 0.9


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
        assert likeness(side, face) < 0.6


def test_the_sky_is_extended_upwards_with_sky_and_the_ground_with_ground(painter):
    tall = painter.outpaint(landscape(160, 200, 40), top=200, bottom=200)
    assert np.abs(tall[:200].astype(int) - (110, 160, 230)).max() <= 6
    assert tall[360:, :, 2].max() < 120


@pytest.mark.parametrize(
    ("name", "width", "face"),
    [("chelsea", 300, np.s_[55:100, 90:135]), ("camera", 200, np.s_[25:80, 65:125])],
)
def test_a_subject_that_reaches_the_photos_side_is_not_copied(painter, name, width, face):
    photo = sample(name, 200, width)
    assert likeness(painter.outpaint(photo, right=600)[:, width:], photo[face]) < 0.65


@pytest.mark.parametrize("corner", [(150, 180), (20, 12)])
def test_a_watermark_is_not_copied(painter, corner):
    image = Image.fromarray(landscape(200, 300, 80, ground=(0.3, 0.5, 0.2)))
    ImageDraw.Draw(image).text(corner, "Evening Light Photography", "white", ImageFont.load_default(11))
    assert (np.asarray(image).min(2) > 190).sum() > 100
    assert painter.outpaint(np.asarray(image), right=700)[:, 300:].min(2).max() < 190


def test_the_sun_sets_only_once(painter):
    picture = landscape(160, 160, 100, sky=(170, 90, 50), ground=(0.3, 0.2, 0.1))
    distance = np.hypot(*(np.indices((100, 160)) - np.array([90, 80])[:, None, None]))
    picture[:100] += (np.exp(-distance / 27)[..., None] * (85, 160, 130)).astype(np.uint8)
    assert glare(picture / np.float32(255), 160)[80:100, 70:90].all()
    assert painter.outpaint(picture, right=720)[:, 160:, 1].max() < 205


def test_a_white_cloud_is_no_sun():
    picture = cv2.GaussianBlur(cv2.circle(landscape(160, 160, 100), (80, 50), 30, (245, 245, 245), -1), (0, 0), 4)
    assert not glare(picture / np.float32(255), 160).any()


def test_striking_things_come_again_only_far_away(painter):
    picture = landscape(160, 160, 40)
    picture[40:] = cv2.GaussianBlur(landscape(120, 160, 0), (0, 0), 1)
    for place in ((20, 120), (60, 90), (100, 130), (140, 100)):
        cv2.circle(picture, place, 5, (95, 60, 45), -1)
    strip = painter.outpaint(picture, right=1600).astype(int)
    stats = cv2.connectedComponentsWithStats((strip[..., 0] > strip[..., 1] + 3).view(np.uint8))[2]
    assert 4 < (stats[1:, cv2.CC_STAT_AREA] > 12).sum() < 16


def test_hills_rise_and_fall_while_the_sea_stays_level(painter):
    rows, columns = np.indices((192, 256))
    picture = landscape(192, 256, 0)
    picture[rows < 70 + 30 * np.sin(columns / 20)] = 110, 160, 230
    picture[140:] = 10, 40, 120
    strip = painter.outpaint(picture, right=1280)[:, 256:]
    summits = horizon_of(strip).reshape(-1, 160).min(1)
    assert np.ptp(summits) > 18
    assert np.abs((strip[110:, :, 2] > strip[110:, :, 1] + 50).sum(0) - 52).max() <= 2


def test_trunks_are_not_severed(painter):
    picture = landscape(160, 240, 150, sky=(120, 160, 220))
    for left in (15, 52, 70, 118, 161, 177, 215):
        picture[:150, left : left + 4] = 95, 125, 175
    is_trunk = painter.outpaint(picture, right=720)[:, 240:, 2] < 197
    near_top = cv2.dilate(is_trunk[15:16].view(np.uint8), np.ones((1, 7), np.uint8))[0]
    assert is_trunk[135].sum() > 40 and near_top[is_trunk[135]].mean() > 0.9


def test_a_subject_lends_no_colour_to_the_sky_of_a_loop(painter):
    photo = sample("camera", 256, 256)
    sky = np.delete(painter.panorama(photo, 1000, loop=True)[40:65], np.s_[340:660], 1)
    assert np.abs(np.median(sky, 0) - np.median(photo[40:65, -40:])).max() < 20


def test_a_loop_keeps_the_colours_of_a_hill_that_stands_at_one_side(painter):
    rows, columns = np.indices((192, 192))
    photo, sky = landscape(192, 192, 0), (200, 215, 240)
    photo[rows < np.interp(columns, (70, 110), (140, 30))] = sky
    strip = painter.panorama(photo, 900, loop=True)[40:130].astype(int)
    is_sky, is_hill = np.abs(strip - sky).max(2) < 25, np.abs(strip - photo[150:].mean((0, 1))).max(2) < 60
    assert (is_sky | is_hill).mean() > 0.85


def test_a_gap_through_a_close_up_is_painted_as_a_hole_in_it(painter):
    photo, hole = sample("chelsea", 256, 752), np.zeros((256, 752), bool)
    hole[:, 256:496] = True
    np.testing.assert_array_equal(painter.blend(photo[:, :256], photo[:, 496:], 240), painter.inpaint(photo, hole))
