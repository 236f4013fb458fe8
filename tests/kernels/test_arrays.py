import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis.extra.numpy import basic_indices

from partpaint_kernels import cache

SHAPE = (2, 5, 7, 3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(basic_indices(SHAPE, min_dims=1, allow_newaxis=True))
def test_views_read_and_write_as_numpy_does(device, index):
    values = np.arange(np.prod(SHAPE), dtype=np.uint16).reshape(SHAPE)
    array = device.staged(values)
    np.testing.assert_array_equal(array[index].swapaxes(0, -1).to_host(), values[index].swapaxes(0, -1))
    values[index] = array[index] = 1000 + values[index]
    np.testing.assert_array_equal(array.to_host(), values)


def test_a_copy_of_another_shape_is_refused(device):
    with pytest.raises(ValueError, match=r"\(3,\) into uint8 \(2,\)"):
        device.empty((2,), np.uint8)[...] = np.zeros(3, np.uint8)


def test_a_damaged_cache_entry_reads_as_missing():
    entry = cache.Entry("tests", "key", 1)
    assert entry.read() is None
    entry.write(b"value")
    assert cache.Entry("tests", "key", 1).read() == b"value"
    assert cache.Entry("tests", "key", 2).read() is None
    entry.path.write_bytes(entry.path.read_bytes()[:-1])
    assert entry.read() is None


def test_a_cache_that_cannot_be_written_only_warns(monkeypatch, tmp_path, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PARTPAINT_CACHE", str(tmp_path / "file"))
    cache.Entry("tests", "key").write(b"value")
    assert "PARTPAINT_CACHE" in caplog.text
