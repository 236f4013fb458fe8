import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image

from partpaint import PartPaintError, VideoStream
from partpaint_bench.detail import fine_detail
from partpaint_bench.video import Clip, score
from support.commands import python

SIZE, RED = (128, 192), (255, 0, 0)


def box(x, y, width=24, height=24):
    mask = np.zeros(SIZE, bool)
    mask[y : y + height, x : x + width] = True
    return mask


def covered(frame, mask, colour=RED):
    return np.where(mask[..., None], np.array(colour, frame.dtype), frame)


def error(first, second, mask):
    return np.abs(first.astype(float) - second)[mask].mean()


@pytest.fixture
def still(scene):
    return scene[20:148, 40:232]


@pytest.mark.parametrize("side", [0, 48])
def test_a_still_clip_with_noise_does_not_flicker_and_is_painted_once(painter, scene, side):
    clip, stream = Clip(scene, SIZE, 16, side=side), VideoStream(painter)
    painted, single = clip.painted_by(stream), Clip(scene, SIZE, 1, side=side).painted_by(painter)[0]
    np.testing.assert_array_equal(painted[0], single)
    scores = score(clip, painted)
    assert scores.change < 0.25
    assert scores.detail == pytest.approx(fine_detail(single, clip.hole), rel=0.02)
    assert (stream.frames, stream.painted_frames) == (16, 1)
    for frame, result in zip(clip.frames(), painted, strict=True):
        np.testing.assert_array_equal(result[~clip.hole], frame[~clip.hole])


@pytest.mark.parametrize("side", [0, 48])
def test_a_pan_is_steadier_than_independent_frames_and_about_as_sharp(painter, scene, side):
    clip = Clip(scene, SIZE, 20, (1.7, 0.4), side=side)
    ours, independent = (score(clip, clip.painted_by(subject)) for subject in (VideoStream(painter), painter))
    assert ours.change < min(1.5, independent.change)
    assert ours.detail > 0.9 * independent.detail
    assert ours.error < independent.error


def test_what_a_pan_carries_into_the_hole_is_shown_there_sharply(painter, scene):
    clip = Clip(scene, SIZE, 60, (1.3, 0.2))
    last, truth = clip.painted_by(VideoStream(painter))[-1], clip.truth(59)
    assert error(last, truth, clip.hole) < 3
    assert fine_detail(last, clip.hole) == pytest.approx(fine_detail(truth, clip.hole), rel=0.15)


def test_the_fill_stays_in_place_while_the_camera_turns_and_zooms(painter, scene):
    stream, mask = VideoStream(painter), box(80, 50, 32, 32)
    poses = [cv2.getRotationMatrix2D((96, 66), index / 2, 1 + index / 200) for index in range(30)]
    painted = [
        stream.inpaint(cv2.warpAffine(scene, pose, SIZE[::-1], borderMode=cv2.BORDER_REFLECT), mask) for pose in poses
    ]
    middle = box(86, 56, 20, 20)
    assert error(painted[-1], cv2.warpAffine(painted[0], poses[-1], SIZE[::-1]), middle) < 0.4 * error(
        painted[-1], painted[0], middle
    )


@pytest.mark.parametrize(
    "light", [0.6, (1.0, 0.8, 0.6), np.linspace(0.75, 1, SIZE[1])[:, None]], ids=["dimmer", "warmer", "shadow"]
)
def test_the_fill_follows_the_light(painter, still, light):
    stream, mask = VideoStream(painter), box(40, 50, 40, 40)
    gains = [1 + (np.asarray(light) - 1) * step for step in np.linspace(0, 1, 6)]
    painted = [stream.inpaint((still * gain).round().astype(np.uint8), mask) for gain in gains]
    assert error(painted[-1], painted[0] * gains[-1], mask) < 1.5 < 8 < error(painted[-1], painted[0], mask)
    assert stream.painted_frames == 1


def test_a_fade_from_black_ends_with_a_real_fill(painter, still):
    stream, mask = VideoStream(painter), box(40, 50, 40, 40)
    for gain in (*np.linspace(0, 1, 20), *[1] * 8):
        last = stream.inpaint((still * gain).astype(np.uint8), mask)
    assert error(last, painter.inpaint(still, mask), mask) < 8


def test_a_cut_and_a_reset_start_afresh(painter, still):
    stream, mask, other = VideoStream(painter), box(80, 50), skimage.data.chelsea()[:128, :192].copy()
    other[30:94, 60:124] = still[30:94, 60:124] // 8 * 8  # so that the hole's surroundings do not give it away
    stream.inpaint(still, mask)
    np.testing.assert_array_equal(stream.inpaint(other, mask), painter.inpaint(other, mask))
    stream.reset()
    np.testing.assert_array_equal(stream.inpaint(other[:, ::-1] // 2, mask), painter.inpaint(other[:, ::-1] // 2, mask))
    assert stream.painted_frames == 3


def test_something_large_that_moves_in_is_painted_at_once(painter, still):
    stream, mask = VideoStream(painter), box(80, 50)
    stream.inpaint(still, mask)
    blue = covered(still, box(66, 36, 52, 52), (20, 40, 200))
    assert error(stream.inpaint(blue, mask), blue, mask) < 10


def test_the_background_behind_a_moving_object_is_the_real_one(painter, still):
    stream = VideoStream(painter)
    for x in range(10, 150, 5):
        halo, mask = box(x - 1, 49, 26, 26), box(x, 50)
        painted = stream.inpaint(covered(covered(still, halo, (255, 255, 255)), mask), mask)
    assert error(painted, still, box(x + 6, 56, 12, 12)) < 8
    stream.reset()
    for x in range(10, 150, 5):
        painted = stream.inpaint(covered(still, box(x, 50)), box(x, 50))
    assert error(painted, still, box(x, 50)) < 0.5 < 5 < error(painter.inpaint(still, box(x, 50)), still, box(x, 50))


@pytest.mark.parametrize("scale", [1, 3])
def test_hidden_pixels_change_nothing(painter, scene, scale):
    size, random = (SIZE[0] * scale + 1, SIZE[1] * scale - 1), np.random.default_rng(0)
    clip = Clip(cv2.resize(scene, None, fx=scale, fy=scale), size, 11, (2.2 * scale, 0.7))
    first, second = VideoStream(painter), VideoStream(painter)
    for index, frame in enumerate(clip.frames()):
        mask = cv2.circle(np.zeros(size, np.uint8), (61 + 3 * index, 63), 17, 1, -1) > 0
        frame, noise = frame / np.float32(255), random.choice(np.float32([0, 1, np.nan]), frame.shape)
        np.testing.assert_array_equal(
            first.inpaint(frame, mask), second.inpaint(np.where(mask[..., None], noise, frame), mask)
        )


@pytest.mark.parametrize(
    "before", [np.zeros(SIZE, bool), box(10, 10), box(100, 60, 8, 8)], ids=["none", "other", "part"]
)
def test_an_object_whose_mask_comes_late_is_not_remembered_as_background(painter, still, before):
    stream, frame = VideoStream(painter), covered(still, box(100, 60), (0, 0, 255))
    for _ in range(3):
        stream.inpaint(frame, before)
    for _ in range(10):
        assert stream.inpaint(frame, before | box(100, 60))[box(100, 60)][:, 2].mean() < 150


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[..., 0],
        lambda frame: frame.astype(np.uint16) * 257,
        lambda frame: (frame / 255).astype(np.float16),
        lambda frame: frame[::-1, :, ::-1] / 255,
        lambda frame: np.dstack([frame, np.full(SIZE, 200, np.uint8)]),
        lambda frame: np.dstack([frame[..., 0], np.full(SIZE, 200, np.uint8)]),
        Image.fromarray,
    ],
    ids=["grey", "uint16", "float16", "float64 view", "rgba", "grey and alpha", "pillow"],
)
def test_each_kind_of_frame_comes_back_as_it_came(painter, scene, convert):
    stream, mask = VideoStream(painter), box(80, 50, 12, 12)
    for frame in Clip(scene, SIZE, 8, (3.5, 0)).frames():
        given = convert(frame)
        result = stream.inpaint(given, mask)
    assert type(result) is type(given)
    given, result = np.asarray(given), np.asarray(result)
    assert (result.shape, result.dtype) == (given.shape, given.dtype)
    np.testing.assert_array_equal(result[~mask], given[~mask])
    assert error(result, given, mask) < 0.02 * given.max()


@pytest.mark.parametrize("size", [(2, 2), (3, 200), (53, 37)])
def test_tiny_flat_frames_and_changes_of_size(painter, still, size):
    stream, mask = VideoStream(painter), np.zeros(size, bool)
    mask[1, 1] = True
    stream.inpaint(still, box(10, 10))
    for level in (90, 92, 94):
        assert np.abs(stream.inpaint(np.full((*size, 3), level, np.uint8), mask).astype(int) - level).max() <= 1


def test_bad_input_is_named_and_the_stream_goes_on(painter, still):
    stream, mask = VideoStream(painter), box(10, 10)
    stream.inpaint(still / 255, mask)
    with pytest.raises(PartPaintError, match="0 to 1"):
        stream.inpaint(still.astype(float), mask)
    with pytest.raises(PartPaintError, match="one frame at a time"):
        stream.inpaint([still, still], mask)
    with pytest.raises(PartPaintError, match="--invert"):
        stream.inpaint(still, np.ones(SIZE, bool))
    np.testing.assert_array_equal(stream.inpaint(still, np.zeros(SIZE, bool)), still)
    frame = still.copy()
    assert stream.inpaint(frame, mask, out=frame) is frame
    np.testing.assert_array_equal(frame, painter.inpaint(still, mask))


def test_a_stream_needs_no_pyav_and_the_command_names_its_extra():
    script = (
        "import sys; sys.modules['av'] = None; from partpaint import VideoStream; from partpaint.cli import main;"
        "main(['video', 'in.mp4', '-o', 'out.mp4', '--aspect', '16:9'])"
    )
    assert "`video` extra" in python("-c", script).stderr
