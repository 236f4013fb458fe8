import cv2
import numpy as np
import onnx
import skimage.data
import torch
from click.testing import CliRunner
from PIL import Image

from partpaint.framing.scenery.distinctive.subjects import FINDER
from partpaint.model.runtime import start_session
from partpaint_export.subjects import __main__ as command
from partpaint_export.subjects import student


def test_training_labels_photos_and_writes_a_finder_like_the_bundled_one(tmp_path, monkeypatch):
    for name in ("camera", "chelsea", "grass", "gravel"):
        Image.fromarray(getattr(skimage.data, name)()).save(tmp_path / f"{name}.jpg")
    seen = {}

    def train(photos, labels, steps):
        seen.update(photos=photos, labels=labels, finder=student.train(photos, labels, steps))
        return seen["finder"]

    monkeypatch.setattr(student, "BATCH", 2)
    monkeypatch.setattr(command, "train", train)
    arguments = [str(tmp_path), "-o", str(tmp_path / "finder.onnx"), "--steps", "40"]
    assert CliRunner().invoke(command.main, arguments, catch_exceptions=False).exit_code == 0

    textures, things = np.split(np.sort(seen["labels"].mean((1, 2))), 2)
    assert textures.max() < 0.05 and things.min() > 0.2
    written, picture = onnx.load(tmp_path / "finder.onnx"), cv2.resize(skimage.data.coffee(), (96, 64))[None]
    with torch.no_grad():
        expected = seen["finder"](torch.from_numpy(picture)).sigmoid()
    logits = start_session(written).run(None, {"pictures": picture})[0]
    np.testing.assert_allclose(torch.from_numpy(logits).sigmoid(), expected, atol=0.02)
    assert written.graph.input == onnx.load(FINDER).graph.input
    assert b".py" not in written.SerializeToString().replace(b"pytorch", b"")
