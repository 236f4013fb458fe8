import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partpaint.framing import jobs
from partpaint.framing.bitmask import Bitmask
from partpaint.framing.frame import Stencil
from partpaint.framing.windows import SIDES, Layout, plan
from partpaint.model.file import Model

INFO = Model.load().info


def overlap(a, b):
    return all(x.start < y.stop and y.start < x.stop for x, y in zip(a, b, strict=True))


@st.composite
def holes(draw):
    height, width = draw(st.integers(1, 1500)), draw(st.integers(2, 1500))
    hole, points = np.zeros((height, width), np.uint8), st.tuples(st.integers(0, width - 1), st.integers(0, height - 1))
    for start, end, thickness in draw(
        st.lists(st.tuples(points, points, st.sampled_from([1, 9, 70, 400])), max_size=5)
    ):
        cv2.line(hole, start, end, 255, thickness)
    hole[0, 0] = 0
    return hole


@settings(max_examples=80)
@given(holes(), st.sampled_from([SIDES, (256,), (64,), (128, 192)]), st.integers(0, 20), st.sampled_from([1, 1, 3]))
def test_each_hole_pixel_is_painted_once_by_a_window_that_sees_it(hole, sides, seed, least_scale):
    count = np.zeros(hole.shape, int)
    for wave in plan(Bitmask.of(hole), sides, seed, least_scale) if hole.any() else ():
        assert not any(overlap(a.box, b.target) for a, b in itertools.permutations(wave, 2))
        for window in wave:
            for box, target, side, limit in zip(window.box, window.target, window.size, hole.shape, strict=True):
                assert 0 <= box.start <= target.start < target.stop <= box.stop <= limit
                assert side in sides and box.stop - box.start <= side * window.scale
            assert window.scale >= least_scale
            count[window.target] += Stencil(window, hole, hole, seed, INFO).paints
    np.testing.assert_array_equal(count, hole > 0)


@pytest.fixture
def large():
    return np.zeros((4000, 6000), np.uint8)


def test_separate_holes_get_separate_windows_in_one_wave(large):
    for x, radius in ((500, 20), (2500, 60), (4800, 400)):
        cv2.circle(large, (x, 2000), radius, 255, -1)
    (wave,) = plan(Bitmask.of(large), SIDES, 0)
    assert sorted(window.scale for window in wave) == [1, 1, 6]


def test_a_scratch_is_painted_at_its_own_scale_even_where_it_touches_a_blob(large):
    cv2.circle(cv2.line(large, (0, 0), (5999, 3999), 255, 5), (3000, 2000), 300, 255, -1)
    windows = [window for wave in plan(Bitmask.of(large), SIDES, 0) for window in wave]
    assert {window.scale for window in windows[:-1]} == {1} and windows[-1].scale > 1
    assert sum(np.prod(window.size) for window in windows) < large.size / 8


def test_a_hole_that_covers_most_of_the_picture_is_brought_within_reach(large):
    large[:] = 255
    large[1500:2500, 2500:3500] = 0
    ((window,),) = plan(Bitmask.of(large), SIDES, 0)
    assert np.hypot(1500, 2500) / window.scale < 96


def test_the_papers_four_side_case_is_one_window_at_its_own_scale():
    ((window,),) = plan(Bitmask.of(np.pad(np.zeros((128, 128), np.uint8), 64, constant_values=255)), SIDES, 0)
    assert (window.size, window.scale) == ((256, 256), 1)


def painted_in_turn(picture, hole, seed=0):
    """What each window is told, in order."""
    frames = itertools.chain.from_iterable(jobs.fill(picture, hole.copy(), Layout(INFO, (64,)), seed))
    return [(each.stencil, each.stencil.unknown.tobytes(), each.stencil.paints.tobytes()) for each in frames]


def test_a_repeated_mask_is_planned_once_and_any_other_afresh(monkeypatch):
    picture, hole = np.full((200, 300, 4), 255, np.uint8), np.zeros((200, 300), np.uint8)
    hole[100:104, 10:290] = hole[20:180, 150:153] = 255
    first = painted_in_turn(picture, hole)
    assert len(first) > 4 and painted_in_turn(picture.copy(), hole) == first

    moved, nicked, clear = np.roll(hole, 1, 0), hole.copy(), picture.copy()
    nicked[101, 20], clear[90, 20, 3] = 0, 0
    for other in ((picture, moved), (picture, nicked), (clear, hole), (picture, hole, 1)):
        remembered = painted_in_turn(picture, hole)[0][0]
        assert painted_in_turn(*other)[0][0] is not remembered

    monkeypatch.setattr(jobs, "MOST_REMEMBERED", 0)
    assert [told for _, *told in painted_in_turn(picture, hole)] == [told for _, *told in first]
