import itertools
import math
from functools import cache
from unittest import mock

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partpaint.backends.cuda_build import every_variant
from partpaint.backends.selfcheck import compare, sample_inputs
from partpaint.framing.windows import SIDES
from partpaint.model.file import Model
from partpaint.model.runtime import start_session
from partpaint_kernels.device.gpus import SHARED_KB, Gpu
from partpaint_kernels.engine import Buffers
from partpaint_kernels.errors import GpuError
from partpaint_kernels.graph.arena import Arena, Block
from partpaint_kernels.graph.network import Network
from partpaint_kernels.graph.tiles import candidates

H100 = Gpu(90, 132, 227 << 10)


def buffers_for(model, shape, allocate):
    return Buffers.allocate(allocate, shape, model.info.noise_shape(*shape[1:]), model.info.cell_size)


def plan(model, shape, gpu=H100, proto=None):
    return Network(proto or model.proto, gpu).plan(buffers_for(model, shape, Arena().allocate))


def assert_matches_cpu(model, device, inputs, tiles=None, where=None):
    buffers = buffers_for(model, (len(inputs[0]), *inputs[0].shape[2:]), device.empty)
    engine = Network(model.proto, device.gpu).engine(buffers, tiles)
    outputs = engine.run(*inputs)
    expected = start_session(model.proto).run(None, dict(zip(("image", "mask", "noise"), inputs, strict=True)))
    assert np.isfinite(outputs[0]).all()
    assert compare("the plan", "the file", model, inputs[1] if where is None else where, outputs, expected) > 0
    return engine.launches


def assert_matches_cpu_everywhere(model, device, inputs):
    """In the hole as it is planned, and then in the whole picture with no tile skipped."""
    launches = assert_matches_cpu(model, device, inputs)
    with mock.patch("partpaint_kernels.graph.convolution.MOST_HALO", -1):
        assert_matches_cpu(model, device, inputs, where=np.ones_like(inputs[1]))
    return launches


def test_edge_with_a_hole_with_nothing_known_and_with_nothing_unknown(device):
    model = Model.load()
    image, mask, noise = sample_inputs(model.info, 3, 64, 64)
    mask[0], mask[2] = 1, 0
    launches = assert_matches_cpu_everywhere(model, device, (image, mask, noise))
    assert any(launch.kernel == "convolution.convolve" and launch.grid[2] > 1 for launch in launches)


def test_paper(device, paper_model):
    model = Model.load(paper_model)
    assert_matches_cpu_everywhere(model, device, sample_inputs(model.info, 2, 128, 128))


@pytest.mark.parametrize(
    "shape", [(1, 256, 256), pytest.param((16, 256, 256), marks=pytest.mark.slow), (1, 512, 512), (3, 128, 384)]
)
def test_edge_at_full_size(device, shape):
    model = Model.load()
    assert_matches_cpu_everywhere(model, device, sample_inputs(model.info, *shape))


@pytest.mark.parametrize("choice", range(4))
def test_every_tile_that_a_plan_may_pick(device, choice):
    model = Model.load()
    gemms = plan(model, (1, 64, 192), device.gpu).gemms
    tiles = {name: (found := candidates(device.gpu, gemm))[choice % len(found)] for name, gemm in gemms.items()}
    assert_matches_cpu(model, device, sample_inputs(model.info, 1, 64, 192), tiles)


def test_skipping_known_tiles_changes_no_pixel_of_the_hole(device, monkeypatch):
    """Single pixels on the corners of tiles, where the layer before must reach into the next tile."""
    model = Model.load()
    image, mask, noise = sample_inputs(model.info, 1, 64, 128)
    mask[:] = 0
    mask[0, 0, [15, 32, 63], [31, 64, 127]] = 1

    def paint():
        network = Network(model.proto, device.gpu)
        return network.engine(buffers_for(model, (1, 64, 128), device.empty)).run(image, mask, noise)[0]

    skipping = paint()
    monkeypatch.setattr("partpaint_kernels.graph.convolution.MOST_HALO", -1)
    difference = np.abs(skipping - paint())[0].max(0)
    assert difference[mask[0, 0] > 0].max() < 1e-3  # a split sum rounds differently
    assert (difference > 1e-3).mean() > 0.5


@cache
def built(arch):
    model = Model.load()
    return model, set(every_variant(model, Gpu.any_of(arch)))


@given(st.sampled_from(list(SHARED_KB)), st.integers(1, 200), st.integers(1, 16), *[st.sampled_from(SIDES)] * 2)
def test_what_is_built_ahead_serves_any_shape_on_any_gpu_of_its_architecture(arch, sms, batch, height, width):
    model, variants = built(arch)
    launches = plan(model, (batch, height, width), Gpu.any_of(arch)._replace(sms=sms)).launches
    assert {launch.variant for launch in launches} <= variants and len(variants) < 50


def test_most_launches_of_one_picture_fill_half_of_an_h100():
    launches = plan(Model.load(), (1, 256, 256)).launches
    assert len(launches) == 51 and sum(math.prod(launch.grid) < H100.sms / 2 for launch in launches) <= 11


def test_arrays_that_are_alive_together_never_share_memory_and_others_do():
    lives, planned = {}, plan(Model.load(), (2, 256, 384))
    size = planned.arena.lay_out(planned.launches, reuse=True)
    for time, launch in enumerate(planned.launches):
        for block in (
            a.memory for a in launch.arrays if isinstance(a.memory, Block) and a.memory.arena is planned.arena
        ):
            lives[block] = (0 if block in block.arena.counters else lives.get(block, (time,))[0], time)
    for (a, (a_first, a_last)), (b, (b_first, b_last)) in itertools.combinations(lives.items(), 2):
        if a_first <= b_last and b_first <= a_last:
            assert a.start + a.size <= b.start or b.start + b.size <= a.start
    assert size < sum(block.size for block in lives) / 2


def test_a_node_that_we_do_not_export_is_refused_by_name():
    model, changed = Model.load(), onnx.ModelProto()
    changed.CopyFrom(model.proto)
    node = next(node for node in changed.graph.node if node.op_type == "LeakyRelu")
    node.op_type = "Elu"
    with pytest.raises(GpuError, match=f"Elu node '{node.name}'"):
        plan(model, (1, 64, 64), proto=changed)
