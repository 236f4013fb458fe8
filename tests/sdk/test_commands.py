import errno
import json
import os

import numpy as np
import onnx
import pytest
from PIL import Image

from partpaint.model.file import BUNDLED
from support.commands import refusal, run, succeed


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, photo, hole):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("partpaint.backends.BACKENDS", {"cpu": "partpaint.backends.onnx_runtime:CpuBackend"})
    Image.fromarray(photo).save("photo.png")
    Image.fromarray(hole).save("mask.png")


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_the_commands_paint_what_python_does(painter, photo, hole):
    succeed("inpaint", "photo.png", "mask.png", "-o", "a.png", "--seed", 3, "--grow", 2)
    np.testing.assert_array_equal(pixels("a.png"), painter.inpaint(photo, hole, seed=3, grow=2))
    succeed("inpaint", "photo.png", "--box", "-5,0,45,30", "--box", "140,90,50,50", "--invert", "-o", "new/b.png")
    kept = np.zeros((100, 150), bool)
    kept[:30, :40] = kept[90:, 140:] = True
    np.testing.assert_array_equal(pixels("new/b.png"), painter.inpaint(photo, ~kept))
    succeed("outpaint", "photo.png", "--aspect", "16:9", "-o", "folder")
    np.testing.assert_array_equal(pixels("folder/photo.png"), painter.outpaint(photo, aspect="16:9"))


def test_a_lossy_file_with_nothing_to_paint_is_unchanged(tmp_path, photo, hole):
    Image.fromarray(photo).save("photo.jpg")
    Image.fromarray(0 * hole).save("empty.png")
    succeed("inpaint", "photo.jpg", "empty.png", "-o", "a.jpg")
    succeed("inpaint", "photo.jpg", "empty.png", "-o", "a.png")
    succeed("outpaint", "photo.jpg", "--aspect", "3:2", "-o", "b.jpg")
    assert len({(tmp_path / name).read_bytes() for name in ("photo.jpg", "a.jpg", "b.jpg")}) == 1
    np.testing.assert_array_equal(pixels("a.png"), pixels("photo.jpg"))


def test_each_variation_is_repeatable_from_its_seed(painter, photo, hole):
    succeed("inpaint", "photo.png", "mask.png", "-o", "out.png", "--seed", 4, "--variations", 2)
    for seed in (4, 5):
        np.testing.assert_array_equal(pixels(f"out.seed{seed}.png"), painter.inpaint(photo, hole, seed))


@pytest.mark.parametrize("broken", ["photo.png", "mask.png", "model.onnx"])
@pytest.mark.parametrize("damage", ["missing", "empty", "text", "cut short", "zeroed", "folder"])
def test_a_missing_or_corrupt_file_gives_one_line_and_no_output(tmp_path, broken, damage):
    (tmp_path / "model.onnx").write_bytes(BUNDLED.read_bytes())
    data = (tmp_path / broken).read_bytes()
    (tmp_path / broken).unlink()
    middle = len(data) // 2
    spoilt = {
        "empty": b"",
        "text": b"hello",
        "cut short": data[:middle],
        "zeroed": data[:middle] + bytes(40) + data[middle + 40 :],
    }
    if damage in spoilt:
        (tmp_path / broken).write_bytes(spoilt[damage])
    elif damage == "folder":
        (tmp_path / broken).mkdir()
    before = names(tmp_path)
    line = refusal("inpaint", "photo.png", "mask.png", "--model", "model.onnx", "-o", "out.png")
    assert (broken in line or damage == "folder") and names(tmp_path) == before


def test_a_model_from_a_newer_release_or_another_tool_says_so():
    model = onnx.load(BUNDLED)
    onnx.helper.set_model_props(model, {"partpaint.format_version": json.dumps(99)})
    onnx.save(model, "newer.onnx")
    onnx.helper.set_model_props(model, {})
    onnx.save(model, "other.onnx")
    assert "upgrade partpaint" in refusal("outpaint", "photo.png", "--top", 1, "--model", "newer.onnx", "-o", "o.png")
    assert "not a partpaint model" in refusal(
        "outpaint", "photo.png", "--top", 1, "--model", "other.onnx", "-o", "o.png"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inpaint photo.png mask.png -o photo.png", "would overwrite"),
        ("inpaint photo.png mask.png -o ./mask.png", "would overwrite"),
        ("inpaint photo.png mask.png -o link.png", "would overwrite"),
        ("inpaint . mask.png -o .", "would overwrite"),
        ("inpaint photo.png mask.png -o out.txt", "end its name in"),
        ("inpaint photo.png -o out.png", "no transparent area"),
        ("inpaint photo.png --box 500,0,5,5 -o out.png", "outside the 150x100"),
        ("inpaint photo.png mask.png --box 0,0,5,5 -o out.png", "not both"),
        ("outpaint photo.png -o out.png", "--aspect"),
        ("outpaint photo.png --aspect wide -o out.png", "such as 16:9"),
    ],
)
def test_a_bad_request_changes_nothing(tmp_path, arguments, message):
    (tmp_path / "link.png").symlink_to("photo.png")
    before = {name: (tmp_path / name).read_bytes() for name in names(tmp_path)}
    assert message in refusal(*arguments.split())
    assert {name: (tmp_path / name).read_bytes() for name in names(tmp_path)} == before


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_the_earlier_output_and_nothing_else(tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    (tmp_path / "out.png").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    assert run("inpaint", "photo.png", "mask.png", "-o", "out.png").exit_code == 1
    assert names(tmp_path) == ["mask.png", "out.png", "photo.png"] and (tmp_path / "out.png").read_bytes() == b"earlier"


def test_a_folder_goes_on_past_bad_files_and_a_rerun_skips_what_is_finished(tmp_path, painter, photo, hole):
    photos, masks, out = (tmp_path / "照片 é" / name for name in ("photos", "masks", "photos/out"))
    for folder in (photos / "sub", masks / "sub"):
        folder.mkdir(parents=True)
    for name in ("a.JPG", "sub/b.png", "empty.webp", "unmasked.png", "twice.png"):
        Image.fromarray(photo).save(photos / name, lossless=True)
    for name in ("a.png", "sub/b_mask.png", "bad.png", "twice.png", "twice.bmp"):
        Image.fromarray(hole).save(masks / name)
    Image.fromarray(0 * hole).save(masks / "empty.webp.png")
    for name in ("bad.jpg", "._a.JPG", "notes.txt"):
        (photos / name).write_text("not a picture")

    result = run("inpaint", photos, masks, "-o", out)
    assert result.exit_code == 1 and "3 of 6 pictures failed" in result.stderr
    assert all(part in result.stderr for part in ("bad.jpg", "there is none", "twice.bmp, twice.png"))
    assert names(out) == ["a.JPG", "empty.webp", "sub/b.png"]
    np.testing.assert_array_equal(pixels(out / "sub/b.png"), painter.inpaint(photo, hole))
    np.testing.assert_array_equal(pixels(out / "empty.webp"), photo)

    (photos / "bad.jpg").unlink()
    (out / "a.JPG").write_text("finished")
    succeed("inpaint", photos, "mask.png", "-o", out, "--skip-existing")
    assert len(names(out)) == 5 and (out / "a.JPG").read_text() == "finished"


def test_masks_may_lie_beside_their_pictures_and_folders_can_be_extended(tmp_path):
    (tmp_path / "mask.png").rename("photo_mask001.png")
    succeed("inpaint", ".", ".", "-o", "out")
    succeed("outpaint", "out", "--left", 10, "-o", "wide")
    assert names(tmp_path / "wide") == ["photo.png"] and pixels("wide/photo.png").shape == (100, 160, 3)


def test_doctor_checks_what_works():
    assert "cpu        passed: 0.00/255" in succeed("doctor", "--check").output
