import errno
import json
import os
import signal

import numpy as np
import onnx
import pytest
from PIL import Image

from partpaint import Painter
from partpaint.files.atomic import replacing
from partpaint.model.file import BUNDLED
from support.commands import python, refusal, run, succeed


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


def test_an_output_folder_among_the_inputs_replaces_results_but_never_originals(tmp_path, photo, caplog):
    (tmp_path / "photos/2024").mkdir(parents=True)
    for name in ("photos/1.png", "photos/2024/1.png"):
        Image.fromarray(photo).save(name)
    command = ("inpaint", "photos", "mask.png", "-o")
    assert "overwrite the input photos/2024/1.png" in refusal(*command, "photos/2024")
    (tmp_path / "photos/2024/1.png").rename("photos/2024/2.png")
    succeed(*command, "photos/2024")
    assert "photos/2024/2.png" in caplog.text
    Image.fromarray(photo).save("photos/2.png")
    assert "overwrite the input" in refusal(*command, "photos/2024")
    np.testing.assert_array_equal(pixels("photos/2024/2.png"), photo)

    succeed(*command, "photos/clean")
    first = pixels("photos/clean/1.png")
    succeed(*command, "photos/clean", "--seed", 1)
    assert (pixels("photos/clean/1.png") != first).any()


def test_links_are_followed_but_not_in_circles(tmp_path):
    for folder in ("in", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "photo.png").rename("elsewhere/1.png")
    links = {
        "in/linked": "../elsewhere",
        "elsewhere/back": "../in",
        "in/up": "..",
        "in/2.png": "2.png",
        "o.png": "o.png",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    result = run("inpaint", "in", "mask.png", "-o", "out")
    assert "in/2.png: Too many levels" in result.stderr and "1 of 2 pictures failed" in result.stderr
    assert names(tmp_path / "out") == ["linked/1.png"]
    assert "cannot write o.png: Too many levels" in refusal("inpaint", "elsewhere/1.png", "mask.png", "-o", "o.png")


def test_a_picture_named_like_a_mask_is_painted_if_it_has_one_and_else_named(tmp_path, photo, hole, caplog):
    (tmp_path / "in").mkdir()
    for name in ("face", "face-mask"):
        Image.fromarray(photo).save(f"in/{name}.jpg")
        Image.fromarray(hole).save(f"in/{name}_mask.png")
    Image.fromarray(photo).save("in/gas-mask.jpg")
    succeed("inpaint", "in", "in", "-o", "out")
    assert names(tmp_path / "out") == ["face-mask.jpg", "face.jpg"] and "gas-mask.jpg" in caplog.text


def test_a_killed_runs_partial_file_is_swept_and_a_live_ones_is_not(tmp_path):
    script = "import os, pathlib\nfrom partpaint.files.atomic import replacing\n"
    script += "with replacing(pathlib.Path('out/other')): os.kill(os.getpid(), 9)"
    with replacing(tmp_path / "out/live") as file:
        for _ in range(2):  # the second sweeps up after the first
            assert python("-c", script).returncode == -signal.SIGKILL
            assert len(names(tmp_path / "out")) == 2
        file.write(b"whole")
    assert (tmp_path / "out/live").read_bytes() == b"whole"
    (tmp_path / "out").rename("again")
    succeed("inpaint", "photo.png", "mask.png", "-o", "again/a.png")
    assert names(tmp_path / "again") == ["a.png", "live"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("outpaint photo.png --right 16300 -o out.webp", "16450 pixels, and WEBP holds at most 16383"),
        ("outpaint photo.png --top 65500 -o out.jpg", "at most 65500"),
        ("blend photo.png photo.png --gap 16200 --vertical -o out.webp", "16400 pixels"),
        ("panorama photo.png --width 20000 -o out.webp", "20000 pixels"),
        ("inpaint clear.png mask.png -o out.jpg", "no transparency"),
        ("blend photo.png clear.png -o out.bmp", "no transparency"),
        ("inpaint heights.tif mask.png -o out.png", "write a .tif"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_painting(monkeypatch, arguments, message):
    Image.new("RGBA", (150, 100), (9, 9, 9, 200)).save("clear.png")
    Image.new("F", (150, 100), 1000).save("heights.tif")
    for name in ("inpaint", "outpaint", "blend", "panorama"):
        monkeypatch.delattr(Painter, name)
    assert message in refusal(*arguments.split())


def test_transparency_that_is_painted_over_does_not_stop_a_jpeg(photo, hole):
    Image.fromarray(np.dstack([photo, ~hole])).save("erased.png")
    succeed("inpaint", "erased.png", "-o", "out.jpg")
    assert pixels("out.jpg").shape == photo.shape


@pytest.mark.parametrize("palette", [False, True])
def test_one_label_of_a_map_is_painted_and_an_empty_mask_is_named(painter, photo, hole, palette, caplog):
    labels = hole // 255 * 17
    labels[:20, :20] = 57
    image = Image.fromarray(labels)
    if palette:
        image.putpalette(np.random.default_rng(0).bytes(768))
    image.save("labels.png")
    succeed("inpaint", "photo.png", "labels.png", "--label", 17, "-o", "out.png")
    np.testing.assert_array_equal(pixels("out.png"), painter.inpaint(photo, hole))
    assert not caplog.text
    succeed("inpaint", "photo.png", "labels.png", "--label", 3, "-o", "out.png")
    assert "the mask labels.png is empty" in caplog.text
    assert "needs a mask" in refusal("inpaint", "photo.png", "--box", "1,1,5,5", "--label", 3, "-o", "out.png")


def test_doctor_checks_what_works():
    assert "cpu        passed: 0.00/255" in succeed("doctor", "--check").output
