"""Engines that are built ahead of time for the cuda backend."""

import json
import os
import shutil
import site
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import partpaint
import partpaint_kernels
from partpaint import Painter, PartPaintError
from partpaint.model.file import Model
from support.commands import python, refusal, succeed

ROCKET = Path(__file__).parents[2] / "examples/rocket.jpg"


@pytest.fixture
def built(device, tmp_path):
    succeed("build", "--backend", "cuda", "--arch", device.gpu.arch, "-o", tmp_path / "edge.cuda")
    return tmp_path / "edge.cuda"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["manifest.json"] = json.dumps(change(json.loads(members["manifest.json"])))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def refused(model):
    with pytest.raises(PartPaintError) as raised:
        Painter(model)
    (line,) = str(raised.value).splitlines()
    return line


def without(folder, *names):
    """A PYTHONPATH with all the installed packages but these."""
    folder.mkdir()
    for package in (each for packages in site.getsitepackages() for each in Path(packages).glob("*")):
        if not package.name.startswith(names) and not (folder / package.name).exists():
            (folder / package.name).symlink_to(package)
    sources = [Path(module.__file__).parents[1] for module in (partpaint, partpaint_kernels)]
    return os.pathsep.join(map(str, [Path(__file__).parents[1], *sources, folder]))


def test_a_file_built_with_no_gpu_paints_a_photo_with_no_triton(device, tmp_path, painter):
    hidden = "import sys; sys.modules['cuda.bindings.driver'].cuInit = None; from partpaint.cli import main; main()"
    options = ("build", "--backend", "cuda", "--arch", device.gpu.arch, "-o", tmp_path / "edge.cuda")
    done = python("-c", f"import cuda.bindings.driver; {hidden}", *options)
    assert "47 kernels" in done.stdout, done.stderr

    picture = np.asarray(Image.open(ROCKET))[280:400, 190:310]
    Image.fromarray(picture).save(tmp_path / "in.png")
    command = ("-S", "-m", "partpaint", "inpaint", tmp_path / "in.png", "--box", "50,50,40,45")
    command += ("-o", tmp_path / "out.png")
    bare = {"PYTHONPATH": without(tmp_path / "site", "triton", "torch"), "PARTPAINT_CACHE": str(tmp_path / "cache")}
    bare["CUDA_VISIBLE_DEVICES"] = str(device.ordinal)
    assert "triton is not installed" in python(*command, "--backend", "cuda", **bare).stderr
    done = python(*command, "--model", tmp_path / "edge.cuda", **bare)
    assert done.returncode == 0 and not done.stderr, done.stderr

    mask = np.zeros((120, 120), bool)
    mask[50:95, 50:90] = True
    difference = np.abs(np.asarray(Image.open(tmp_path / "out.png"), int) - painter.inpaint(picture, mask))
    assert difference[mask].mean() < 0.3 and not difference[~mask].any()


def test_a_file_for_another_gpu_or_release_says_how_to_build_it_again(device, built, small_windows):
    rewrite(built, lambda manifest: manifest | {"kernels": {"75": []}})
    line = refused(built)
    assert "built for sm_75" in line and f"--arch {device.gpu.arch}" in line
    rewrite(built, lambda manifest: manifest | {"code_version": "0"})
    line = refused(built)
    assert "stale" in line and "partpaint build edge.cuda" in line

    succeed("build", built, "-o", built.with_name("new.cuda"))  # as it says, for this machine's GPU
    assert Painter(built.with_name("new.cuda")).backend == "cuda"
    assert "tune the .onnx" in refusal("tune", "--model", built.with_name("new.cuda"), "--size", 64)
    rewrite(built, lambda manifest: manifest | {"format_version": 2})
    assert "upgrade partpaint" in refused(built)


def test_a_damaged_file_gets_one_line(built):
    whole = built.read_bytes()

    def flipped(place):
        return whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]

    with zipfile.ZipFile(built) as archive:
        places = [member.header_offset + 100 for member in (*archive.infolist()[:3], archive.infolist()[-1])]
    for damaged in (b"", whole[: len(whole) // 2], whole[:-1000], *map(flipped, places)):
        built.write_bytes(damaged)
        assert "edge.cuda is damaged: copy it again" in refused(built)
    shutil.copy(Model.load().path, built)
    assert "is damaged" in refusal(
        "inpaint", ROCKET, "--box", "9,9,9,9", "--model", built, "-o", built.with_name("a.png")
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o a.cuda --arch 70", "choose from 75, 80"),
        ("-o a.cuda --arch 87 --sizes 256", "--sizes is for TensorRT"),
        ("-o a.engine --arch 87", "--arch is for the cuda backend"),
        ("-o a.engine --backend cuda", "end its name in .cuda"),
        pytest.param("-o a.cuda", "say which to build for", marks=pytest.mark.no_gpu),
    ],
)
def test_what_cannot_be_built_is_refused(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal("build", *options.split())
    assert not list(tmp_path.iterdir())
