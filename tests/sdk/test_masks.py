import cv2
import numpy as np
import pytest
from PIL import Image

from partpaint import PartPaintError, VideoStream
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
    "strokes in three colours": lambda hole: layer(np.eye(3)[np.arange(150) // 10 % 3] * 250 + NOISE[..., None], hole),
    "one low label": lambda hole: hole // 100,
    "one 16-bit label": lambda hole: (hole > 0) * np.uint16(500),
    "-1 and 1": lambda hole: np.where(hole, 1, -1).astype(np.int8),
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
        (lambda hole: hole // 100 + 1, "labels 1, 3, .* --label"),
        (lambda hole: hole * np.nan, "not finite"),
    ],
)
def test_an_unusable_mask_names_its_cause(hole, make, message):
    with pytest.raises(PartPaintError, match=message):
        hole_of(make(hole), SIZE)


def discs(*labels, dtype=np.uint8):
    rows, columns = np.indices(SIZE)
    return sum((np.hypot(rows - 50, columns - 30 - 45 * i) < 15) * n for i, n in enumerate(labels)).astype(dtype)


def with_rim(labels):
    return np.where((cv2.dilate(labels, np.ones((7, 7), np.uint8)) > 0) & (labels == 0), np.uint8(255), labels)


LABEL_MAPS = {
    "classes": discs(1, 17, 57),
    "instances": discs(1, 2, 3, dtype=np.int64),
    "a void rim": with_rim(discs(15, 12, 7)),
    "one class and a rim": with_rim(discs(1)),
    "panoptic": discs(7, 26001, 9_000_000, dtype=np.int32),
    "float": discs(1, 17, 57, dtype=np.float32),
    "nested": discs(1) + cv2.erode(discs(99), np.ones((9, 9), np.uint8)),
    "hundreds": np.kron(np.arange(1, 376).reshape(15, 25), np.pad(np.ones((4, 4), int), 1)).astype(np.uint16),
}


@pytest.mark.parametrize("name", LABEL_MAPS)
def test_every_label_is_painted_unless_one_is_chosen(name):
    labels = LABEL_MAPS[name]
    np.testing.assert_array_equal(hole_of(labels, labels.shape) > 0, labels > 0)
    for label in (0, int(labels[labels > 0].min()), 999):
        np.testing.assert_array_equal(hole_of(labels, labels.shape, label=label) > 0, labels == label)


def test_a_label_reaches_every_kind_of_call_and_mask(painter, photo):
    labels = discs(1, 17, 57)
    expected, indexed = painter.inpaint(photo, labels == 17), Image.fromarray(labels)
    indexed.putpalette(np.random.default_rng(0).bytes(768))
    for mask in (labels, np.dstack([labels] * 3), indexed):
        np.testing.assert_array_equal(painter.inpaint(photo, mask, label=17), expected)
    np.testing.assert_array_equal(VideoStream(painter).inpaint(photo, labels, label=17), expected)
    for mask, label, message in ((None, 1, "no mask"), (indexed.convert("RGB"), 1, "colour"), (labels, 1.5, "whole")):
        with pytest.raises(PartPaintError, match=message):
            painter.inpaint(photo, mask, label=label)


@pytest.mark.parametrize(("low", "peak"), [(-20, 0.8), (-12, 12), (-2, 22), (-30, 400), (-9, -1)])
def test_signed_scores_mark_what_is_above_zero(hole, low, peak):
    scores = low + (peak - low) * cv2.GaussianBlur(hole / 255, (0, 0), 7)
    np.testing.assert_array_equal(hole_of(scores, SIZE) > 0, scores > 0)


SOFT = {
    "overshooting": lambda hole: cv2.resize(hole / 255, None, fx=4, fy=4, interpolation=cv2.INTER_LANCZOS4),
    "overshooting 255": lambda hole: cv2.resize(hole * 1.0, None, fx=4, fy=4, interpolation=cv2.INTER_LANCZOS4),
    "stretched": lambda hole: cv2.GaussianBlur(hole / 255, (0, 0), 3) * 1.2 - 0.1,
    "a very wide feather": lambda hole: cv2.resize(cv2.GaussianBlur(hole, (0, 0), 25), None, fx=16, fy=16),
    "enlarged in blocks": lambda hole: cv2.GaussianBlur(hole, (0, 0), 3).repeat(8, 0).repeat(8, 1),
    "a codec's blocks": lambda hole: np.kron([[0] * 4, [0, 255, 1, 0], [0] * 4], np.ones((16, 16))).astype(np.uint8),
    "an antialiased box": lambda hole: np.pad(np.pad(hole[:40] | 255, 1, constant_values=64), 20),
}


@pytest.mark.parametrize("name", SOFT)
def test_a_soft_mask_is_taken_for_neither_scores_nor_labels(hole, name):
    mask = SOFT[name](hole)
    found, share = hole_of(mask, mask.shape) > 0, mask / min(mask.max(), 1 if mask.max() < 2 else 255)
    assert found[share > 0.51].all() and not found[share < 0.49].any()


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_the_erased_border_of_a_photo_is_the_hole(photo, mode):
    kept = np.pad(np.full((60, 110), 255, np.uint8), 20)
    np.testing.assert_array_equal(hole_of(Image.fromarray(layer(photo, kept)).convert(mode), SIZE), ~kept)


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
