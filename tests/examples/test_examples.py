"""Each example is run as its docstring says."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import partpaint
from support.commands import python

EXAMPLES = Path(__file__).parents[2] / "examples"
ROCKET = np.asarray(Image.open(EXAMPLES / "rocket.jpg"))


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_opencv_loop_removes_a_box(photo):
    writer, frame = cv2.VideoWriter("in.avi", cv2.VideoWriter.fourcc(*"MJPG"), 25, (150, 100)), photo[..., ::-1].copy()
    frame[44:56, 14:26] = (0, 255, 0)
    for _ in range(6):
        writer.write(frame)
    writer.release()
    done = python(EXAMPLES / "opencv_loop.py", "in.avi", "out.mp4", "10,40,20,20")
    assert "painted 1 of 6 frames" in done.stdout, done.stderr
    capture = cv2.VideoCapture("out.mp4")
    assert capture.get(cv2.CAP_PROP_FRAME_COUNT) == 6
    difference = cv2.absdiff(capture.read()[1][..., ::-1], photo)
    assert difference.mean() < 8 and difference[44:56, 14:26].mean() < 30


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_torch_frames_get_back_the_background_that_the_pan_showed(where):
    done = python(EXAMPLES / "torch_stream.py", where)
    assert "of 30 frames" in done.stdout, done.stderr
    difference = cv2.absdiff(np.asarray(Image.open("painted.png")), ROCKET[150:406, 116:500])
    assert difference[150:200, 170:210].mean() < 3
    difference[150:200, 170:210] = 0
    assert not difference.any()


def test_bare_onnx_runtime_paints_as_the_sdk_does(painter, photo, hole):
    picture, mask = photo[:, :128], hole[:, :128]  # one window of the SDK's
    Image.fromarray(picture).save("picture.png")
    Image.fromarray(mask).save("mask.png")
    model = Path(partpaint.__file__).parent / "bundled" / "edge.onnx"
    script = "import runpy, sys; sys.modules['partpaint'] = None; runpy.run_path(sys.argv.pop(1))"
    done = python("-c", script, EXAMPLES / "bare_onnx.py", model, "picture.png", "mask.png", "out.png")
    assert done.returncode == 0, done.stderr
    difference = cv2.absdiff(np.asarray(Image.open("out.png")), painter.inpaint(picture, mask))
    assert not difference[mask == 0].any() and difference[mask > 0].mean() < 0.3
