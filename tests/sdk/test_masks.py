import cv2
import numpy as np
import pytest
from PIL import Image

from partpaint import PartPaintError
from partpaint.pictures.masks import hole_of

SIZE = (100, 150)
NOISE = np.random.default_rng(0).integers(0, 4, SIZE, np.uint8)


def layer(colour, alpha):
    return np.dstack([np.broadcast_to(np.uint8(colour), (*SIZE, 3)), alpha])


KINDS = {
    "one channel": lambda hole: hole[..., None],
    "channel first": lambda hole: hole[None],
    "three channels": lambda hole: np.dstack([hole] * 3),
    "red on black": lambda hole: np.dstack([hole, 0 * hole, 0 * hole]),
    "bool": lambda hole: hole > 0,
    "0 and 1": lambda hole: hole // 255,
    "int64": lambda hole: (hole > 0).astype(np.int64),
    "16 bits": lambda hole: hole * np.uint16(257),
    "float": lambda hole: hole / 255,
    "float to 255": lambda hole: hole.astype(np.float32),
    "grey": lambda hole: hole // 3,
    "background 1": lambda hole: np.maximum(hole, 1),
    "noisy background": lambda hole: np.maximum(hole, NOISE),
    "black strokes on a clear layer": lambda hole: layer(0, hole),
    "faint red strokes on a clear layer": lambda hole: layer((255, 0, 0), hole // 3),
    "white strokes on a clear layer": lambda hole: layer(255, hole),
    "erased from a black layer": lambda hole: layer(0, ~hole),
    "erased from a photo": lambda hole: layer(NOISE[..., None] * 60, ~hole),
    "opaque": lambda hole: layer(hole[..., None], hole | 255),
    "black and white with a clear border": lambda hole: layer(hole[..., None], np.pad(hole[5:-5, 5:-5] | 255, 5)),
    "one bit": lambda hole: Image.fromarray(hole > 0),
    "palette": lambda hole: Image.fromarray(hole).convert("RGB").quantize(2),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_of_saving_a_mask_gives_the_same_hole(hole, kind):
    np.testing.assert_array_equal(hole_of(KINDS[kind](hole), SIZE), hole)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda hole: cv2.imdecode(cv2.imencode(".jpg", hole, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_COLOR),
        lambda hole: cv2.GaussianBlur(hole, (0, 0), 4),
        lambda hole: cv2.resize(hole, (75, 50), interpolation=cv2.INTER_AREA),
        lambda hole: cv2.resize(hole, (400, 267)),
    ],
)
def test_a_lossy_soft_or_scaled_mask_gives_the_same_hole_within_a_pixel(hole, spoil):
    found, square = hole_of(spoil(hole), SIZE), np.ones((3, 3), np.uint8)
    assert (cv2.erode(hole, square) <= found).all() and (found <= cv2.dilate(hole, square)).all()


@pytest.mark.parametrize("mask", [np.zeros(SIZE), NOISE, layer(0, 0 * NOISE)])
def test_an_empty_mask_changes_nothing(painter, photo, mask):
    np.testing.assert_array_equal(painter.inpaint(photo, mask), photo)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda hole: hole | 255, "--invert"),
        (lambda hole: hole[:, :100], "100x100 but the picture is 150x100"),
        (lambda hole: hole.T, "rotated"),
        (lambda hole: hole // 100, "labels"),
        (lambda hole: hole * np.nan, "not finite"),
    ],
)
def test_an_unusable_mask_names_its_cause(hole, make, message):
    with pytest.raises(PartPaintError, match=message):
        hole_of(make(hole), SIZE)


def test_invert_leaves_the_callers_mask_alone(hole):
    inverse = ~hole
    np.testing.assert_array_equal(hole_of(inverse, SIZE, invert=True), hole)
    np.testing.assert_array_equal(inverse, ~hole)


def test_growing_takes_an_objects_rim(painter):
    distance = np.hypot(*(np.indices((128, 128)) - 64))
    picture = np.where((distance <= 20)[..., None], (255, 0, 0), (40, 120, 60)).astype(np.uint8)
    painted = painter.inpaint(picture, distance <= 18, grow=4)
    assert painted[..., 0].max() < 45
    np.testing.assert_array_equal(painted[distance > 22], picture[distance > 22])
