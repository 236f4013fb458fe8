import os
import pickle

import numpy as np
import pytest

from partpaint import Painter, PartPaintError
from partpaint.model.file import BUNDLED
from support.commands import python

FORKS = """
import multiprocessing, os, signal, sys
import numpy as np
from partpaint import Painter

picture = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)

def paint():
    return painter.outpaint(picture, right=130)  # far enough to need the subject finder's session too

def renew():
    global painter
    signal.alarm(60)
    painter = Painter(backend="cpu")

painter = Painter(backend="cpu")
expected = paint()
for act in (lambda: np.testing.assert_array_equal(paint(), expected), painter.close, sys.exit):
    if not os.fork():
        signal.alarm(60)  # so that a child that hangs dies
        act()
        sys.exit()
    assert os.wait()[1] == 0, act
del act
with multiprocessing.get_context("fork").Pool(1, renew) as pool:
    np.testing.assert_array_equal(pool.apply_async(paint).get(50), expected)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_paints_closes_exits_and_makes_its_own():
    result = python("-c", FORKS)
    assert result.returncode == 0, result.stderr


def test_a_forked_child_leaves_its_parents_gpu_alone(photo, hole, monkeypatch):
    painter = Painter(backend="cpu")
    painter.backend = "cuda"
    monkeypatch.setattr(painter._backend, "close", lambda: pytest.fail("the child closed the backend"))
    monkeypatch.setattr(os, "getpid", os.getppid)
    with pytest.raises(PartPaintError, match="spawn"):
        painter.inpaint(photo, hole)
    painter.close()


def test_a_painter_pickles_as_its_arguments(photo, hole, monkeypatch, tmp_path):
    monkeypatch.chdir(BUNDLED.parent)
    with Painter(BUNDLED.name, "cpu", max_megapixels=3) as painter:
        data, expected = pickle.dumps(painter), painter.inpaint(photo, hole)
    monkeypatch.chdir(tmp_path)
    with pickle.loads(data) as copy:
        assert (len(data) < 1000, copy.backend, copy.max_megapixels) == (True, "cpu", 3)
        np.testing.assert_array_equal(copy.inpaint(photo, hole), expected)
    with pytest.raises(PartPaintError, match="closed"):
        pickle.dumps(painter)
