import itertools

import numpy as np
import onnx
import pytest

from partpaint.backends.selfcheck import compare, sample_inputs
from partpaint.model.file import Model
from partpaint.model.runtime import start_session
from partpaint_kernels.engine import Buffers
from partpaint_kernels.errors import GpuError
from partpaint_kernels.graph.arena import Block
from partpaint_kernels.graph.network import Network


def plan(model, device, shape, proto=None):
    buffers = Buffers.allocate(device, shape, model.info.noise_shape(*shape[1:]), model.info.cell_size)
    return buffers, Network(proto or model.proto, device).launches(buffers)


def assert_matches_cpu(model, device, inputs):
    buffers, launches = plan(model, device, (len(inputs[0]), *inputs[0].shape[2:]))
    buffers.image[...], buffers.mask[...], buffers.noise[...] = inputs
    device.load(launches)
    device.enqueue(launches, device.stream)
    outputs = buffers.painting.to_host(), buffers.source.to_host()
    expected = start_session(model.proto).run(None, dict(zip(("image", "mask", "noise"), inputs, strict=True)))
    assert compare("the plan", "the file", model, np.ones_like(inputs[1]), outputs, expected) > 0
    return launches


def test_edge_with_a_hole_with_nothing_known_and_with_nothing_unknown(device):
    model = Model.load()
    image, mask, noise = sample_inputs(model.info, 3, 64, 64)
    mask[0], mask[2] = 1, 0
    launches = assert_matches_cpu(model, device, (image, mask, noise))
    assert any(launch.constants.get("SPLITS", 1) > 1 for launch in launches)


def test_paper(device, paper_model):
    model = Model.load(paper_model)
    assert_matches_cpu(model, device, sample_inputs(model.info, 2, 128, 128))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 256, 256), (16, 256, 256), (1, 512, 512), (3, 128, 384)])
def test_edge_at_full_size(device, shape):
    model = Model.load()
    assert_matches_cpu(model, device, sample_inputs(model.info, *shape))


def test_arrays_that_are_alive_together_never_share_memory_and_others_do(device):
    lives = {}
    for time, launch in enumerate(plan(Model.load(), device, (2, 256, 384))[1]):
        for block in (array.memory for array in launch.arrays if isinstance(array.memory, Block)):
            lives[block] = (0 if block in block.arena.counters else lives.get(block, (time,))[0], time)
    for (a, (a_first, a_last)), (b, (b_first, b_last)) in itertools.combinations(lives.items(), 2):
        if a_first <= b_last and b_first <= a_last:
            assert a.start + a.size <= b.start or b.start + b.size <= a.start
    assert a.arena.base.size < sum(block.size for block in lives) / 2


def test_a_node_that_we_do_not_export_is_refused_by_name(device):
    model, changed = Model.load(), onnx.ModelProto()
    changed.CopyFrom(model.proto)
    node = next(node for node in changed.graph.node if node.op_type == "LeakyRelu")
    node.op_type = "Elu"
    with pytest.raises(GpuError, match=f"Elu node '{node.name}'"):
        plan(model, device, (1, 64, 64), changed)
