"""Building engines. TensorRT-RTX builds without a GPU; the classic builder's tests run wherever it is installed."""

import re
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from PIL import Image

from partpaint import Painter, PartPaintError
from partpaint.backends.tensorrt import model_beside
from partpaint.model.file import Model
from partpaint_kernels import cache
from partpaint_kernels.tensorrt.builder import prepare
from support.commands import python, refusal, succeed

classic = pytest.mark.skipif(not find_spec("tensorrt"), reason="needs the classic TensorRT builder")
rtx = pytest.mark.skipif(find_spec("tensorrt") or not find_spec("tensorrt_rtx"), reason="needs TensorRT-RTX alone")
either = pytest.mark.skipif(not (find_spec("tensorrt") or find_spec("tensorrt_rtx")), reason="needs TensorRT")


@rtx
@pytest.mark.parametrize("generator", ["edge", "paper"])
def test_both_generators_build_with_dynamic_shapes(tmp_path, paper_model, generator):
    model, sizes = [paper_model] if generator == "paper" else [], {}
    for precision in ("float16", "float32"):
        result = succeed("build", *model, "-o", tmp_path / "model.engine", "--batches", "1:3", "--precision", precision)
        engine = (tmp_path / "model.engine").read_bytes()
        assert "without the plugin" in result.output and Model.load(*model).digest.encode() in engine
        sizes[precision] = len(engine)
    weights = Model.load(*model).path.stat().st_size
    assert weights < sizes["float16"] < sizes["float32"] - 0.8 * weights


@rtx
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sizes 256:1024", "for scores alone"),
        ("--sizes 512 --batches 1:16", "for scores alone"),
        ("--sizes 100:200", "multiples of 64"),
        ("--plugin", "takes no plugins"),
    ],
)
def test_what_cannot_be_built_is_refused(tmp_path, options, message):
    assert message in refusal("build", "-o", tmp_path / "model.engine", *options.split())
    assert not list(tmp_path.iterdir())


@rtx
def test_the_builders_reason_for_failing_is_in_the_one_line(tmp_path):
    model = Model.load().proto
    next(node for node in model.graph.node if node.op_type == "LeakyRelu").op_type = "NoSuchOperator"
    onnx.save(model, tmp_path / "model.onnx")
    line = refusal("build", tmp_path / "model.onnx", "-o", tmp_path / "model.engine")
    assert "could not build" in line and "NoSuchOperator" in line


@rtx
def test_the_portable_transmit_never_holds_its_whole_score_matrix(monkeypatch, tmp_path):
    from polygraphy.logger import G_LOGGER

    said = []
    monkeypatch.setattr(G_LOGGER, "verbose", lambda message, **options: said.append(str(message)))
    succeed("build", "-o", tmp_path / "model.engine", "--sizes", "128:512", "--batches", 1)
    (working_bytes,) = re.findall(r"Total Activation Memory: (\d+)", "\n".join(said))
    assert int(working_bytes) < 4 * (128 * 128) ** 2 / 3


def test_without_tensorrt_one_line_says_what_to_install(tmp_path):
    hidden = "import sys; sys.modules.update(tensorrt=None, tensorrt_rtx=None); from partpaint.cli import main; main()"
    done = python("-c", hidden, "build", "-o", tmp_path / "model.engine")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "pip install tensorrt" in line


def test_for_the_plugin_only_the_transmit_is_left_to_it():
    for plugin in (True, False):
        prepared = prepare(Model.load().proto, plugin)
        ours = [node for node in prepared.graph.node if node.domain]
        assert not prepared.functions and [node.op_type for node in ours] == ["PatchTransmit"] * plugin
        for node in ours:
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            assert attributes == {"patch": 2, "plugin_namespace": b"partpaint", "plugin_version": b"1"}


def test_an_engine_finds_the_model_that_it_was_built_from(tmp_path, paper_model):
    digest = Model.load(paper_model).digest
    assert model_beside(paper_model.with_name("any.engine"), digest).path == paper_model
    assert model_beside(tmp_path / "any.engine", Model.load().digest).info.generator == "edge"
    with pytest.raises(PartPaintError, match="same folder"):
        model_beside(tmp_path / "any.engine", digest)


@pytest.mark.real_gpu
@pytest.mark.parametrize("flag", [pytest.param("--plugin", marks=classic), pytest.param("--no-plugin", marks=either)])
def test_an_engine_reloads_in_a_new_process_and_paints_past_its_profile(tmp_path, flag):
    picture = np.random.default_rng(0).integers(100, 130, (300, 700, 3), np.uint8)
    Image.fromarray(picture).save(tmp_path / "in.png")
    succeed("build", "-o", tmp_path / "model.engine", "--sizes", "192:256", flag)
    options = ("--box", "0,100,700,20", "-o", tmp_path / "out.png", "--model", tmp_path / "model.engine")
    done = python("-m", "partpaint", "inpaint", tmp_path / "in.png", *options)
    assert done.returncode == 0, done.stderr
    painted = np.asarray(Image.open(tmp_path / "out.png"))
    assert any((cache.folder() / "timings").glob("*")) == bool(find_spec("tensorrt"))
    assert (painted[100:120] != picture[100:120]).any() and abs(painted[100:120].mean() - picture.mean()) < 3


@pytest.mark.real_gpu
@either
def test_a_foreign_engine_gets_one_line_and_a_damaged_cached_one_is_rebuilt(tmp_path, photo, hole):
    (tmp_path / "foreign.engine").write_bytes(b"ftrt" * 1000)
    with pytest.raises(PartPaintError, match="Build it again"):
        Painter(tmp_path / "foreign.engine")
    first = Painter(backend="tensorrt").inpaint(photo, hole)
    for entry in (cache.folder() / "engines").iterdir():
        entry.write_bytes(b"damaged")
    assert np.abs(Painter(backend="tensorrt").inpaint(photo, hole).astype(int) - first).mean() < 0.3
