"""The plugin, through the real registry of TensorRT's lean runtime."""

import enum
import gc
from types import SimpleNamespace

import numpy as np
import pytest

from partpaint import PartPaintError
from partpaint.tensorrt import register_plugin
from partpaint_kernels.tensorrt import plugin as module
from support.transmit import assert_transmitted

trt = pytest.importorskip("tensorrt_lean")
HALF, FLOAT, INT32 = trt.DataType.HALF, trt.DataType.FLOAT, trt.DataType.INT32


def create(patch):
    register_plugin(trt)
    register_plugin(trt)
    creator = trt.get_plugin_registry().get_creator("PatchTransmit", "1", "partpaint")
    value = np.array([patch], np.int32)
    field = trt.PluginField("patch", value, trt.PluginFieldType.INT32)
    return creator, creator.create_plugin("node", trt.PluginFieldCollection([field]), trt.TensorRTPhase.BUILD)


def description(shape, kind):
    described = trt.PluginTensorDesc()
    described.dims, described.type = trt.Dims(shape), kind
    return described


def workspace_size(plugin, shape):
    dynamic = trt.DynamicPluginTensorDesc()
    dynamic.min, dynamic.max = trt.Dims((1, shape[1], 2, 2)), trt.Dims(shape)
    return plugin.get_workspace_size([dynamic], [])


def test_register_create_clone_serialise_and_recreate():
    creator, plugin = create(2)
    assert trt.get_plugin_registry().get_creator("PatchTransmit", "1", "") is None
    assert [field.name for field in creator.field_names] == ["patch"]
    clone = plugin.attach_to_context(None).clone()
    del plugin
    gc.collect()
    litter = [np.full(1, 99, np.int32) for _ in range(100)]  # takes the place of any field that was freed
    again = creator.create_plugin("node", clone.get_fields_to_serialize(), trt.TensorRTPhase.RUNTIME)
    assert litter and again is not clone and again.patch == 2
    assert (again.plugin_name, again.plugin_version, again.plugin_namespace) == ("PatchTransmit", "1", "partpaint")
    assert again.num_outputs == 2
    assert isinstance(again.get_capability_interface(trt.PluginCapabilityType.RUNTIME), trt.IPluginV3OneRuntime)


def test_output_types_and_shapes():
    plugin, features = create(2)[1], trt.DimsExprs(4)
    assert plugin.get_output_data_types([HALF, FLOAT]) == [HALF, INT32]
    assert plugin.get_output_data_types([FLOAT, FLOAT]) == [FLOAT, INT32]

    class Known:  # only a builder can make a dimension, so this notes which ones are taken
        taken = ()

        def __getitem__(self, axis):
            self.taken += (axis,)

    known = Known()
    moved, source = plugin.get_output_shapes([features, known], [], None)
    assert moved is features and len(source) == 3 and known.taken == (0, 2, 3)


def test_formats(monkeypatch):
    formats = enum.Enum("TensorFormat", "LINEAR HWC8")  # the lean runtime lacks this enum
    monkeypatch.setattr(trt, "TensorFormat", formats, raising=False)
    plugin = create(1)[1]

    def supported(*kinds, layout=formats.LINEAR):
        tensors = [SimpleNamespace(desc=SimpleNamespace(type=kind, format=layout)) for kind in kinds]
        return [plugin.supports_format_combination(position, tensors[: position + 1], 2) for position in range(4)]

    assert supported(HALF, FLOAT, HALF, INT32) == supported(FLOAT, FLOAT, FLOAT, INT32) == [True] * 4
    assert (
        supported(INT32, HALF, FLOAT, FLOAT) == supported(HALF, FLOAT, HALF, INT32, layout=formats.HWC8) == [False] * 4
    )


def test_the_workspace_is_linear_in_the_profiles_maximum():
    plugin = create(2)[1]
    small, large = workspace_size(plugin, (1, 64, 128, 128)), workspace_size(plugin, (4, 64, 256, 256))
    assert small >= 64 * 64 * 256 * 2
    assert large == pytest.approx(16 * small, rel=0.01)


@pytest.mark.parametrize(("patch", "kind", "dtype"), [(2, HALF, np.float16), (1, FLOAT, np.float32)])
@pytest.mark.parametrize("captured", [False, True])
def test_enqueue(device, monkeypatch, patch, kind, dtype, captured):
    random, plugin = np.random.default_rng(0), create(patch)[1]
    x = random.standard_normal((2, 64, 9 * patch, 11 * patch)).astype(dtype)
    known = (random.random((2, 1, 9, 11)) < 0.4).astype(np.float32)
    inputs, outputs = (
        [device.staged(x), device.staged(known)],
        [device.staged(0 * x), device.empty((2, 9, 11), np.int32)],
    )
    scratch = device.empty((workspace_size(plugin, x.shape),), np.uint8)
    described = [description(x.shape, kind), description(known.shape, FLOAT)]
    plugin.on_shape_change(described, [])

    def enqueue(stream):
        with monkeypatch.context() as patched:
            for forbidden in ("load", "empty", "temporary", "synchronize"):
                patched.setattr(device, forbidden, None)
            plugin.enqueue(
                described, [], [a.address for a in inputs], [a.address for a in outputs], scratch.address, stream
            )

    replay = device.capture(enqueue) if captured else lambda: enqueue(device.stream)
    known = known[::-1]  # one graph serves every mask
    inputs[1][...] = known
    replay()
    moved, source = (array.to_host() for array in outputs)
    assert_transmitted(x.transpose(0, 2, 3, 1), known[:, 0], moved.transpose(0, 2, 3, 1), source)


def test_a_failure_is_kept_for_the_caller(device):
    with pytest.raises(RuntimeError, match="not 24") as raised:
        create(1)[1].on_shape_change([description((1, 24, 4, 4), HALF)], [])
    assert module.last_failure.error is raised.value


def test_it_is_never_registered_with_tensorrt_rtx():
    with pytest.raises(PartPaintError, match="--no-plugin"):
        register_plugin(pytest.importorskip("tensorrt_rtx"))
