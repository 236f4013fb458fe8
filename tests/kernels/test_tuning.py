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
def backend(device, monkeypatch, new_cache):
    """With a made-up clock, and no kernels. Fewer stages are faster, and the fewest give a wrong picture."""
    monkeypatch.setenv("PARTPAINT_CACHE", new_cache())
    monkeypatch.setattr(GpuBackend, "start", lambda self, key: None)
    monkeypatch.setattr(SelfCheck, "network", lambda *arguments: 0)
    ran, stages = [], []

    def enqueue(launches, stream):
        ran[:] = launches
        for launch in launches:
            if launch.kernel == "convolution.convolve":
                stages[:] = [*stages, launch.stages] if launch.node != "stem" else [launch.stages]
            if launch.node == "head":
                painting = launch.arguments["out"].transpose(0, 3, 1, 2)
                painting[...] = np.full(painting.shape, min(stages) < 3, np.float32)

    monkeypatch.setattr(device, "load", lambda launches: None)
    monkeypatch.setattr(device, "enqueue", enqueue)
    monkeypatch.setattr(device, "capture", lambda work: lambda: work(device.stream))
    monkeypatch.setattr(device, "milliseconds", lambda work: work() or sum(launch.stages for launch in ran))
    monkeypatch.setattr(tuning, "MOST_SECONDS", 0)
    return CudaBackend(Model.load())


def stages(backend):
    return {launch.stages for launch in backend.engine(SHAPE).launches if launch.kernel == "convolution.convolve"}


def test_the_fastest_tiles_that_are_right_are_kept_for_later_processes(backend):
    assert min(stages(backend)) > 3
    before, after = backend.tune(SHAPE, rounds=2)
    assert after < before and stages(CudaBackend(Model.load())) == {3}
    assert not backend.tiles((1, 64, 128))


def test_the_breakdown_gives_each_launch_its_time_and_counts_all_arithmetic_once(backend):
    model, inputs = Model.load(), sample_inputs(backend.info, *SHAPE)
    steps = breakdown.on_cuda(backend, model, inputs)
    assert [step.ms for step in steps] == [each.stages for each in backend.engine(SHAPE).launches]
    assert sum(step.flop for step in steps) == sum(step.flop for step in breakdown.on_cpu(model, inputs))
    assert next(step.flop for step in steps if step.kernel == "transmit.search") == 2 * 256 * 192 * 64


def test_a_launch_that_is_repeated_is_timed_as_one_and_spoils_no_other(device, small_windows, monkeypatch):
    """On the emulator every launch is slow enough to be timed once, so the limits are lifted here."""
    backend = CudaBackend(Model.load())
    buffers = backend.engine(SHAPE).buffers
    buffers.image[...], buffers.mask[...], buffers.noise[...] = sample_inputs(backend.info, *SHAPE)
    for name, value in (("MOST_SECONDS", 60), ("SHORT_SECONDS", 60), ("REPEATS", 1), ("COPIES", 2)):
        monkeypatch.setattr(tuning, name, value)
    first = []
    launches = backend.network.launches(buffers, reuse=False)
    times = tuning.launch_times(device, launches, lambda: not first.append(buffers.painting.to_host()))
    np.testing.assert_array_equal(buffers.painting.to_host(), first[0])
    assert min(times) > 0 and 0.5 < sum(times) / tuning.run_time(device, launches) < 2


@pytest.mark.slow
def test_tuned_tiles_paint_the_same(device, monkeypatch, new_cache):
    monkeypatch.setenv("PARTPAINT_CACHE", new_cache())
    backend = CudaBackend(Model.load())
    backend.tune((1, 128, 128), rounds=1)
    assert SelfCheck(Model.load(), "cuda").network(backend.run, (1, 128, 128)) < 0.3
