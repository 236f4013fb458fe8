"""Tuning's choices, with a made-up clock. Real times need a GPU."""

import numpy as np
import pytest

from partpaint.backends.cuda import CudaBackend
from partpaint.backends.gpu import GpuBackend
from partpaint.backends.selfcheck import SelfCheck, sample_inputs
from partpaint.model.file import Model
from partpaint_bench.speed import breakdown
from partpaint_kernels.graph import tuning

SHAPE = (1, 64, 64)


@pytest.fixture
def backend(device, monkeypatch, tmp_path):
    """Runs no kernel. Fewer stages are faster, and the fewest give a wrong picture."""
    monkeypatch.setenv("PARTPAINT_CACHE", str(tmp_path))
    monkeypatch.setattr(GpuBackend, "start", lambda self: None)
    monkeypatch.setattr(SelfCheck, "network", lambda *arguments: 0)
    ran = []

    def enqueue(launches, stream):
        ran[:] = launches
        if launches[-1].node == "head":
            painting = launches[-1].arguments["out"].transpose(0, 3, 1, 2)
            is_wrong = any(launch.kernel == "convolution.convolve" and launch.stages < 3 for launch in launches)
            painting[...] = np.full(painting.shape, is_wrong, np.float32)

    monkeypatch.setattr(device, "enqueue", enqueue)
    monkeypatch.setattr(device, "milliseconds", lambda work: work() or sum(launch.stages for launch in ran))
    monkeypatch.setattr(tuning, "REPEATS", 1)
    return CudaBackend(Model.load())


def stages(backend):
    launches = backend.network.launches(backend.engine(SHAPE).buffers, backend.tiles(SHAPE))
    return {launch.stages for launch in launches if launch.kernel == "convolution.convolve"}


@pytest.mark.no_gpu
def test_the_fastest_tiles_that_are_right_are_kept_for_later_processes(backend):
    assert 4 in stages(backend)
    before, after = backend.tune(SHAPE)
    assert after < before and stages(CudaBackend(Model.load())) == {3}
    assert not backend.tiles((1, 64, 128))


@pytest.mark.no_gpu
def test_the_breakdown_gives_each_launch_its_time_and_counts_all_arithmetic_once(backend):
    model, inputs = Model.load(), sample_inputs(backend.info, *SHAPE)
    steps = breakdown.on_cuda(backend, model, inputs)
    assert [step.ms for step in steps] == [
        each.stages for each in backend.network.launches(backend.engine(SHAPE).buffers)
    ]
    assert sum(step.flop for step in steps) == sum(step.flop for step in breakdown.on_cpu(model, inputs))
    assert next(step.flop for step in steps if step.kernel == "transmit.search") == 2 * 256 * 192 * 64


@pytest.mark.gpu
def test_tiles_tuned_on_a_gpu_paint_the_same(monkeypatch, tmp_path):
    monkeypatch.setenv("PARTPAINT_CACHE", str(tmp_path))
    monkeypatch.setattr(tuning, "ROUNDS", 1)
    backend = CudaBackend(Model.load())
    backend.tune((1, 128, 128))
    assert SelfCheck(Model.load(), "cuda").network(backend.run, (1, 128, 128)) < 0.3
