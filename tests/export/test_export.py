import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import save_file

from partpaint import Painter, PartPaintError
from partpaint.backends.onnx_runtime import CpuBackend
from partpaint.backends.selfcheck import hole_error, sample_inputs
from partpaint.model.file import BUNDLED, Model
from partpaint.model.precision import to_half
from partpaint.model.runtime import start_session
from partpaint_export.checkpoints import load_generator
from partpaint_export.generators import stages
from partpaint_export.onnx.verify import verify
from support.commands import refusal, succeed
from support.paper import authors_weights, direct_painting
from support.transmit import assert_transmitted


def three_masks(info, height, width):
    image, mask, noise = sample_inputs(info, 3, height, width)
    mask[2] = 0
    mask[2, :, :, width // 2 + 3 :] = 1
    return image, mask, noise


def in_torch(generator, inputs):
    with torch.no_grad():
        return generator(*map(torch.from_numpy, inputs)).painting.numpy()


def in_stock_runtime(proto, inputs):
    return start_session(proto).run(["painting"], dict(zip(("image", "mask", "noise"), inputs, strict=True)))[0]


@pytest.mark.parametrize("size", [(64, 64), (128, 320), (256, 192), "paper"])
def test_every_form_of_the_file_matches_pytorch(size, paper_model):
    path, size = (paper_model, (128, 128)) if size == "paper" else (BUNDLED, size)
    model = Model.load(path)
    inputs = three_masks(model.info, *size)
    expected = in_torch(load_generator(path), inputs)
    for proto, tolerance in ((model.proto, 0.05), (to_half(model.proto), model.info.tolerance)):
        onnx.checker.check_model(proto, full_check=True)
        assert hole_error(in_stock_runtime(proto, inputs), expected, inputs[1]) < tolerance
    assert hole_error(CpuBackend(model).run(*inputs)[0], expected, inputs[1]) < 0.05


@pytest.mark.parametrize("generator", ["edge", "paper"])
def test_each_sample_has_its_own_mask_and_empty_regions_stay_finite(generator, paper_model):
    path = paper_model if generator == "paper" else BUNDLED
    model, network = Model.load(path), load_generator(path)
    inputs = three_masks(model.info, 128, 128)
    inputs[1][0], inputs[1][1] = 0, 1
    alone = in_torch(network, [values[2:] for values in inputs])
    for painting in (
        in_torch(network, inputs),
        in_stock_runtime(model.proto, inputs),
        CpuBackend(model).run(*inputs)[0],
    ):
        assert np.isfinite(painting).all()
        assert hole_error(painting[2:], alone, inputs[1][2:]) < 0.05


def test_the_paper_generator_equals_the_direct_form_on_the_authors_layout(paper_model):
    generator = load_generator(paper_model.with_name("g.pth"))
    image, mask, noise = (values[2:] for values in three_masks(generator.info, 128, 128))
    expected = direct_painting(authors_weights(128, 16), *map(torch.from_numpy, (image, 1 - mask, noise)))
    assert expected.std() > 0.1
    assert np.abs(in_torch(generator, (image, mask, noise)) - expected.numpy()).mean() < 5e-5


def test_the_transmit_picks_the_most_similar_known_cell():
    random = np.random.default_rng(0)
    x, known = random.standard_normal((2, 8, 12, 16), np.float32), (random.random((2, 4, 6)) < 0.4).astype(np.float32)
    moved, source = stages.transmit(torch.tensor(x).permute(0, 3, 1, 2), torch.tensor(known)[:, None], patch=2)
    assert_transmitted(x, known, moved.permute(0, 2, 3, 1).numpy(), source.numpy())


def test_the_bundled_model_is_what_its_weights_export_to(tmp_path):
    generator = load_generator(BUNDLED)
    save_file({name: value.half() for name, value in generator.state_dict().items()}, tmp_path / "edge.safetensors")
    succeed("export", tmp_path / "edge.safetensors", "-o", tmp_path / "edge.onnx", "--licence", generator.info.licence)
    exported, bundled = Model.load(tmp_path / "edge.onnx"), Model.load()
    assert exported.info == bundled.info
    assert exported.proto.graph == bundled.proto.graph and exported.proto.functions == bundled.proto.functions
    assert [node.op_type for node in bundled.proto.graph.node].count("PatchTransmit") == 1


def test_the_check_fails_for_other_weights():
    generator = load_generator(BUNDLED)
    generator.head.bias.data += 0.01
    with pytest.raises(PartPaintError, match="does not match PyTorch"):
        verify(Model.load(), generator)


def test_a_fixed_size_model_paints_pictures_of_any_size(paper_model):
    picture, mask = np.random.default_rng(0).integers(0, 256, (301, 410, 3), np.uint8), np.zeros((301, 410), bool)
    mask[100:250, 100:300] = mask[20] = True
    painted = Painter(paper_model, "cpu").inpaint(picture, mask)
    np.testing.assert_array_equal(painted[~mask], picture[~mask])
    assert (painted != picture).any(2)[mask].mean() > 0.99


class Payload:
    def __reduce__(self):
        return print, ("ran pickled code",)


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("missing.pth", lambda path: None, "No such file"),
        ("text.pth", lambda path: path.write_text("not weights"), "damaged"),
        ("empty.safetensors", lambda path: path.touch(), "damaged"),
        ("code.pth", lambda path: torch.save({"params": Payload()}, path), "only tensors"),
        ("d.pth", lambda path: torch.save({"params": {"features.0.weight": torch.ones(1)}}, path), "neither"),
        ("part.safetensors", lambda path: save_file({"stem.weight": torch.ones(1)}, path), "neither"),
    ],
)
def test_a_bad_checkpoint_is_refused(tmp_path, name, make, message):
    make(tmp_path / name)
    assert message in refusal("export", tmp_path / name, "-o", tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()
