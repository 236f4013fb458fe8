"""The graph in rows against the file as it is, in a stock ONNX Runtime."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx.inliner
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partpaint.backends.onnx_runtime import CpuBackend
from partpaint.backends.selfcheck import sample_inputs
from partpaint.model.file import Model
from partpaint.model.runtime import start_session


def worst_error(backend, session, inputs):
    expected = session.run(None, dict(zip(("image", "mask", "noise"), inputs, strict=True)))[0]
    painting = backend.run(*inputs)[0]
    assert np.isfinite(painting).all()
    return 255 * (np.abs(painting - expected) * inputs[1]).max()


@pytest.fixture(scope="module")
def both():
    model = Model.load()
    return CpuBackend(model), start_session(model.proto)


@given(st.lists(st.tuples(st.integers(0, 63), st.integers(0, 127), st.integers(1, 20)), min_size=1, max_size=3))
def test_skipping_what_is_known_changes_no_pixel_of_the_hole(both, squares):
    image, mask, noise = sample_inputs(both[0].info, 1, 64, 128)
    mask[:] = 0
    for y, x, side in squares:
        mask[..., y : y + side, x : x + side] = 1
    assert worst_error(*both, (image, mask, noise)) < 0.01


def test_a_window_of_several_bands_with_an_odd_count_of_tiles(both):
    image, mask, noise = sample_inputs(both[0].info, 1, 192, 320)
    mask[..., 100:103, 100:103] = 1
    assert worst_error(*both, (image, mask, noise)) < 0.01


@pytest.mark.parametrize("change", ["inlined", "another activation", "a dilated convolution"])
def test_a_graph_that_another_tool_has_changed_still_runs(change):
    model = Model.load()
    proto = onnx.inliner.inline_local_functions(model.proto) if change == "inlined" else model.proto
    if change == "another activation":
        [node for node in proto.graph.node if node.op_type == "LeakyRelu"][5].op_type = "Elu"
    elif change == "a dilated convolution":
        node = next(node for node in proto.graph.node if node.name == "fusion")
        next(each for each in node.attribute if each.name == "pads").ints[:] = [2] * 4
        node.attribute.append(onnx.helper.make_attribute("dilations", [2, 2]))
    backend = CpuBackend(replace(model, proto=proto))
    assert worst_error(backend, start_session(proto), sample_inputs(model.info, 2, 64, 64)) < 0.01


def test_onnx_runtime_keeps_no_record_to_report(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "XDG_"))}
    code = "from partpaint import Painter; Painter(backend='cpu')"
    subprocess.run([sys.executable, "-c", code], env=environment | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
