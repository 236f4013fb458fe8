"""Each ablation does what the paper says of it, and takes a training step."""

import copy

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from partpaint import PartPaintError
from partpaint_export.ablations import ABLATIONS
from partpaint_export.ablations.refining import SelfAttention, transmit_nearest
from partpaint_export.ablations.repainting import AblatedBlock
from partpaint_export.checkpoints import describe, new_generator
from partpaint_export.training.batches import Batch
from partpaint_export.training.settings import Settings
from partpaint_export.training.setup import make_trainer


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("ablation", ABLATIONS)
def test_an_ablation_takes_a_step_that_moves_all_it_trains(ablation):
    generator = new_generator("paper", 128, 2, [ablation])
    trainer = make_trainer(Settings("paper", rate=10), generator, torch.device("cpu"))
    trainer.recipe.frozen.register_forward_pre_hook(lambda _, inputs: inputs[0][..., ::4, ::4])  # spares VGG's time
    hole = torch.ones(1, 128, 128, dtype=torch.bool)
    hole[:, 32:96, 32:96] = False
    before = copy.deepcopy(generator.state_dict())
    batch = Batch(torch.rand(1, 128, 128, 3), hole, torch.randn(1, 256, 1, 1), torch.zeros(2))

    reached = set()  # DDP hangs on a parameter that gets no gradient
    trained = {name: value for name, value in generator.named_parameters() if value.requires_grad}
    for name, value in trained.items():
        value.register_hook(lambda _, name=name: reached.add(name))
    trainer.take_step(batch, 0)
    assert reached == set(trained)
    assert np.isfinite(list(trainer.losses().values())).all()
    assert not torch.equal(generator.head.weight, before["head.weight"])
    new_generator(**describe(generator)).load_state_dict(generator.state_dict())


@pytest.mark.parametrize(
    ("ablations", "heeds_noise", "heeds_part"),
    [([], True, True), (["no-noise"], False, True), (["plain-noise"], True, False)],
)
def test_what_the_painting_starts_from(ablations, heeds_noise, heeds_part):
    generator = new_generator("paper", 128, 2, ablations)
    encoded, noise = torch.randn(2, 1, 16, 2, 2), torch.randn(2, 1, 256, 1, 1)
    first = generator.restart(encoded[0], noise[0])[0]
    assert torch.equal(first, generator.restart(encoded[0], noise[1])[0]) != heeds_noise
    assert torch.equal(first, generator.restart(encoded[1], noise[0])[0]) != heeds_part


def test_what_stands_in_for_repainting():
    x, known = torch.randn(1, 4, 8, 8), torch.zeros(1, 1, 8, 8)
    x[..., :4], known[..., :4] = 3 * x[..., :4] + 5, 1
    part, hole = x[..., :4], x[..., 4:]

    def repainted(ablation):
        block = AblatedBlock(ablation, 4, 4, 4, False)
        if ablation == "no-transfer":
            torch.nn.init.zeros_(block.affine.weight)
            torch.nn.init.ones_(block.affine.bias)
        return block.repaint(x, known)

    def standard(values, correction=1):
        deviation, mean = torch.std_mean(values, (2, 3), keepdim=True, correction=correction)
        return (values - mean) / deviation

    transferred = standard(hole) * part.std((2, 3), keepdim=True) + part.mean((2, 3), keepdim=True)
    for ablation, expected in {
        "no-repainting": [part, hole],
        "no-transfer": [part, 2 * hole + 1],
        "no-reconstruction": [part, transferred],
        "separate-norm": [standard(part), standard(hole)],
        "joint-norm": [standard(x, 0)],
    }.items():
        torch.testing.assert_close(repainted(ablation), torch.cat(expected, 3), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("norm", "metric"), [(1, "cityblock"), (2, "euclidean")])
def test_the_nearest_known_cell_is_transmitted(norm, metric):
    x, known = torch.randn(2, 5, 6, 7), (torch.rand(2, 1, 6, 7) < 0.4).float()
    known[1] = 0
    moved, _ = transmit_nearest(x, known, norm)
    cells = x[0].flatten(1).T
    keys = cells[known[0].flatten() > 0]
    assert torch.equal(moved[0].flatten(1).T, keys[cdist(cells, keys, metric).argmin(1)])
    assert torch.equal(moved[1], x[1])


def test_attention_is_a_softmax_over_all_cells():
    attention, x = SelfAttention(16), torch.randn(1, 16, 4, 6)
    attention.gain.data.fill_(0.5)
    query, key, value = (
        layer(x[..., ::2, ::2])[0].flatten(1) for layer in (attention.query, attention.key, attention.value)
    )
    expected = (value @ (query.T @ key).softmax(1).T).view(16, 2, 3).repeat_interleave(2, 1).repeat_interleave(2, 2)
    torch.testing.assert_close(attention(x), x + 0.5 * expected)


def test_a_stage_takes_one_ablation():
    with pytest.raises(PartPaintError, match="both change refining"):
        new_generator("paper", 128, 2, ["attention", "no-noise", "l1-distance"])
