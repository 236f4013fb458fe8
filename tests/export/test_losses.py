"""Each loss against values worked out by hand, by loops, or by another library."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cosine
from torch.distributions import Normal, kl_divergence

from partpaint_export.losses import pretrained, terms
from partpaint_export.losses.critics import PatchCritic, TwoScaleCritic
from partpaint_export.training.sphere import Sphere, orthogonalise


def random(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def test_kl_divergence():
    mean, log_variance = 4 * random(2, 5) - 2, 6 * random(2, 5, seed=1) - 3
    expected = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1))
    torch.testing.assert_close(terms.kl_divergence(mean, log_variance), expected)


def test_hue_colour():
    first, second = random(2, 3, 4, 5), random(2, 3, 4, 5, seed=1)
    pairs = zip(*(255 * x.permute(0, 2, 3, 1).reshape(-1, 3).numpy() for x in (first, second)), strict=True)
    expected = np.mean([max(cosine(a + 1, b + 1), cosine(256 - a, 256 - b)) for a, b in pairs])
    assert terms.hue_colour(first, second).item() == pytest.approx(expected, abs=1e-6)
    red, green = torch.eye(3)[:2, None, :, None, None]
    assert terms.hue_colour(red, green).item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_hue_colour_is_sound_at_black_and_white(level):
    painting = torch.full((1, 3, 2, 2), level, requires_grad=True)
    terms.hue_colour(painting, random(1, 3, 2, 2)).backward()
    assert painting.grad.abs().max() < 100
    assert terms.hue_colour(painting, painting).item() == pytest.approx(0, abs=1e-6)


def test_perceptual():
    painted, real = [torch.tensor([1.0, 2.0]), torch.tensor([0.0])], [torch.tensor([2.0, -1.0]), torch.tensor([5.0])]
    assert terms.perceptual(painted, real, [0.5, 2]).item() == 0.5 * (1 + 3) / 2 + 2 * 5


def test_style():
    painted, real = random(2, 3, 4, 5), random(2, 3, 4, 5, seed=1)
    differences = [
        abs((painted[n, i] * painted[n, j]).sum() - (real[n, i] * real[n, j]).sum()) / (3 * 4 * 5)
        for n, i, j in itertools.product(range(2), range(3), range(3))
    ]
    assert terms.style([painted] * 2, [real] * 2).item() == pytest.approx(2 * np.mean(differences), rel=1e-5)
    assert terms.style([painted], [painted.flip(2)]).item() == pytest.approx(0, abs=1e-7)


def test_adversarial_losses():
    real, painted = torch.tensor([0.9, 0.6]).logit(), torch.tensor([0.2, 0.5]).logit()
    assert terms.fooling(painted).item() == pytest.approx(-math.log(0.2 * 0.5) / 2)
    assert terms.telling_apart(real, painted).item() == pytest.approx(-math.log(0.9 * 0.6 * 0.8 * 0.5) / 4)
    hinge = terms.hinge(torch.tensor([2.0, 0.5]), torch.tensor([-0.5, 1.0]), torch.tensor([3.0, 1.0]))
    assert hinge.item() == (3 * (0 + 0.5) + 1 * (0.5 + 2)) / 4


def test_seam_l1():
    real, hole = torch.zeros(1, 3, 64, 64), torch.zeros(1, 1, 64, 64)
    hole[..., 32:] = 1

    def cost(row, column):
        painting = real.clone()
        painting[0, :, row, column] = 1
        return terms.seam_l1(painting, real, hole).item() * 64 * 64

    emphasis = (0.5 + 0.05) ** -0.5
    assert cost(30, 10) == pytest.approx(0.15)
    assert cost(30, 32) == pytest.approx(emphasis * (1.4 + 0.6))
    assert cost(30, 60) == pytest.approx(emphasis * (0.4 + 0.6))


def test_feature_distance():
    painted, real = (torch.tensor(pair).view(1, 2, 1, 1) for pair in ([30.0, 40.0], [0.0, 7.0]))
    hole = torch.full((1, 1, 2, 2), 0.2)
    # For two channels of unit mean square, it is 2 - 2 cos.
    distance = terms.feature_distance(terms.unit(painted), terms.unit(real), hole)
    assert distance.item() == pytest.approx((2 - 2 * 0.8) / math.sqrt(0.25), rel=1e-4)


@pytest.mark.parametrize("critic", [PatchCritic((3, 4, 3, 1, 1), (4, 1, 1, 1, 0)), TwoScaleCritic(2)])
def test_a_frozen_critic_teaches_and_does_not_learn(critic):
    picture = random(1, 3, 32, 32).requires_grad_()
    sum(logits.sum() for logits in critic(picture, frozen=True)).backward()
    assert picture.grad.abs().sum() > 0
    assert all(parameter.grad is None for parameter in critic.parameters())


def test_dino_equals_timms_own_forward():
    picture, dino = random(1, 3, 64, 64), pretrained.Dino(64, taps=(0, 3))
    network = pretrained.timm_network(pretrained.DINO, img_size=56)
    expected = network.forward_intermediates(picture[:, :, 8:, :56], indices=[0, 3], intermediates_only=True)
    torch.testing.assert_close(dino(picture, torch.tensor([0.999, 0])), expected, atol=1e-4, rtol=1e-4)


def test_vgg_taps_are_torchvisions_layers():
    picture, layers = random(1, 3, 32, 32), pretrained.vgg_layers()
    expected = [layers[: index + 1](picture) for index in (1, 15, 25)]
    torch.testing.assert_close(pretrained.Vgg(["relu1_1", "relu3_3", "relu5_1"])(picture), expected)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalise_keeps_the_singular_vectors_and_evens_their_values(shape):
    matrix = random(*shape) - 0.3
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalise(matrix[None])[0] @ right.T / math.sqrt(max(1, shape[0] / shape[1]))
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-4, rtol=0)
    assert values.diag().min() > 0.65 and values.diag().max() < 1.25


def test_sphere_finds_a_target_and_bounds_the_gains():
    targets = [random(8, 4, 3, 3, seed=seed) - 0.5 for seed in (0, 1)]
    targets[1] *= 10
    filters = [torch.nn.Parameter(random(8, 4, 3, 3, seed=seed) - 0.5) for seed in (2, 3)]
    angle = torch.zeros(())
    sphere = Sphere(filters, angle, angle, max_gain=3)
    for step in range(150):
        angle.fill_(0.05 * (1 - step / 150))
        sphere.zero_grad()
        sum((weight - target).square().sum() for weight, target in zip(filters, targets, strict=True)).backward()
        sphere.step()
    assert (filters[0] - targets[0]).abs().max() < 0.01
    torch.testing.assert_close(filters[1].detach().flatten(1).norm(dim=1), torch.full((8,), 3.0))
