import json
import shutil

import cv2
import numpy as np
import pytest
import scipy.linalg
import skimage.data
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file, save_file

from partpaint.model.file import BUNDLED
from partpaint_bench.quality import metrics
from partpaint_export.checkpoints import load_generator
from partpaint_export.losses import pretrained
from support.commands import refusal, succeed

QUICK = ("--size", 64, "--metric", "psnr")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name in ("coffee", "chelsea"):
        Image.fromarray(getattr(skimage.data, name)()).save(folder / f"{name}.jpg")
    return folder


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(*arguments):
        succeed("evaluate", *arguments, "--json", tmp_path / "scores.json")
        return json.loads((tmp_path / "scores.json").read_text())

    return evaluate


def read(path):
    return np.asarray(Image.open(path))


def test_pixel_metrics_on_flat_pictures():
    black, green = np.zeros((64, 64, 3), np.uint8), np.full((64, 64, 3), (0, 51, 0), np.uint8)
    grey = 0.7154 * 0.2
    assert metrics.psnr(black, green) == pytest.approx(-20 * np.log10(grey))
    assert metrics.ssim(black, green) == pytest.approx(0.01**2 / (grey**2 + 0.01**2))
    assert (metrics.l1(black, green), metrics.l2(black, green)) == pytest.approx((0.2 / 3, 0.04 / 3))
    assert metrics.psnr(green, green) == 100


@pytest.mark.parametrize(("count", "width"), [(200, 8), (6, 40)])
def test_fid_and_kid_follow_their_definitions(count, width):
    random = np.random.default_rng(0)
    a, b = random.normal(0, 1, (count, width)), random.normal(0.5, 2, (count, width))
    root_trace = scipy.linalg.svdvals((a - a.mean(0)) @ (b - b.mean(0)).T).sum() / (count - 1)
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.cov(a.T).trace() + np.cov(b.T).trace() - 2 * root_trace
    assert metrics.fid(torch.tensor(a), torch.tensor(b)) == pytest.approx(expected, rel=1e-6)

    def kernel(x, y):
        return (x @ y.T / width + 1) ** 3

    others = ~np.eye(count, dtype=bool)
    expected = kernel(a, a)[others].mean() + kernel(b, b)[others].mean() - 2 * kernel(a, b).mean()
    assert metrics.kid(torch.tensor(a), torch.tensor(b)) == pytest.approx(expected)


def test_inception_features_are_torchvisions():
    """Its `transform_input` is the mapping that the paper's scripts apply."""
    reference = torchvision.models.inception_v3(transform_input=True, aux_logits=False, init_weights=False)
    reference.load_state_dict(load_file(pretrained.weights_file(pretrained.INCEPTION)))
    reference.fc = torch.nn.Identity()
    image = torch.tensor(skimage.data.astronaut()[:299, :299]).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        torch.testing.assert_close(metrics.InceptionFeatures()(image), reference.eval()(image), atol=1e-4, rtol=1e-3)


def test_lpips_is_the_published_sum_over_vgg_layers(photo):
    images = [torch.tensor(x[:64, :64]).permute(2, 0, 1)[None] / 255 for x in (photo, cv2.blur(photo, (5, 5)))]
    scores = metrics.Scores(["lpips"])
    scores.add(photo[None, :64, :64].copy(), cv2.blur(photo, (5, 5))[None, :64, :64])
    vgg = pretrained.Vgg(["relu1_2", "relu2_2", "relu3_3", "relu4_3", "relu5_3"])
    normalise = torchvision.transforms.Normalize(pretrained.IMAGENET_MEAN, pretrained.IMAGENET_STD)
    sharp, blurred = ([torch.nn.functional.normalize(x) for x in vgg(normalise(image))] for image in images)
    expected = sum(weigh((a - b) ** 2).mean() for weigh, a, b in zip(scores.lpips.lins, sharp, blurred, strict=True))
    assert scores.totals()["lpips"] == pytest.approx(expected.item(), rel=1e-3) and expected > 0.1


def test_the_papers_protocol_is_the_same_through_the_sdk_the_network_and_pytorch(photos, evaluate, tmp_path, painter):
    arguments = photos, "--task", "four-side", "--limit", 1, "--metric", "psnr"
    ((name, scores),) = evaluate(*arguments, "--backend", "cpu")["photos"].items()
    original = cv2.resize(read(photos / name), (256, 256), interpolation=cv2.INTER_AREA)
    error = (painter.outpaint(original[64:192, 64:192], 64, 64, 64, 64) / 255 - original / 255) @ (
        0.2125,
        0.7154,
        0.0721,
    )
    assert scores == pytest.approx({"hidden": 0.75, "psnr": -10 * np.log10(np.square(error).mean())})

    weights = {name: value.contiguous() for name, value in load_generator(BUNDLED).state_dict().items()}
    save_file(weights, tmp_path / "edge.safetensors")
    for source in (("--network-only",), ("--model", tmp_path / "edge.safetensors")):
        assert evaluate(*arguments, *source)["metrics"]["psnr"] == pytest.approx(scores["psnr"], abs=0.02)


def test_another_tool_is_scored_on_the_saved_inputs(photos, evaluate, tmp_path):
    saved, other = tmp_path / "saved", tmp_path / "telea"
    ours = evaluate(photos, *QUICK, "--task", "free-form", "--save", saved, "--sheet", tmp_path / "sheet.png")
    assert read(tmp_path / "sheet.png").shape == (3 * 68, 2 * 68, 3)
    for masks in (("--task", "free-form"), ("--masks", saved / "masks")):
        assert evaluate(photos, *QUICK, *masks, "--results", saved / "results")["photos"] == ours["photos"]

    other.mkdir()
    for name in ("coffee", "chelsea"):
        part, mask = (read(saved / kind / f"{name}.jpg.png") for kind in ("inputs", "masks"))
        assert not part[mask > 0].any()
        filled = cv2.inpaint(part, mask, 3, cv2.INPAINT_TELEA) * (mask[..., None] > 0)  # the rest is pasted back
        Image.fromarray(filled).resize((128, 128), Image.Resampling.NEAREST).save(other / f"{name}.png")
    blank = evaluate(photos, *QUICK, "--task", "free-form", "--results", saved / "inputs")["metrics"]["psnr"]
    assert evaluate(photos, *QUICK, "--task", "free-form", "--results", other)["metrics"]["psnr"] > blank + 5
    assert "128x64" in refusal("evaluate", photos, *QUICK, "--task", "one-side", "--results", other)
    (other / "coffee.png").unlink()
    assert "no result for 1 of the photos, such as coffee.jpg" in refusal("evaluate", photos, "--results", other)


@pytest.mark.parametrize("task", ["two-side", "one-side", "extension", "irregular", "gap"])
def test_each_task_is_painted(photos, evaluate, task):
    report = evaluate(photos, *QUICK, "--limit", 1, "--task", task)
    assert report["task"]["width"] == (128 if task.endswith("side") else 64)
    assert 12 < report["metrics"]["psnr"] < 40


def test_blending_paints_the_middle_third_and_reports_fid_and_kid(photos, evaluate, tmp_path, painter):
    report = evaluate(photos, "--task", "blend", "--size", 64, "--backend", "cpu", "--save", tmp_path / "saved")
    assert list(report["metrics"]) == ["fid", "kid"] and report["metrics"]["fid"] > 10
    original = cv2.resize(read(photos / "coffee.jpg")[100:300], (192, 64), interpolation=cv2.INTER_AREA)
    expected = painter.blend(original[:, :64], original[:, 128:], gap=64)
    np.testing.assert_array_equal(read(tmp_path / "saved/results/coffee.jpg.png"), expected)


def test_unreadable_photos_are_skipped_and_named(photos, evaluate, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    (folder / "broken.png").write_text("not a picture")
    report = evaluate(folder, *QUICK)
    assert report["count"] == 2 and report["skipped"] == ["broken.png"]


def test_bad_requests_are_refused(photos, tmp_path, paper_model):
    for arguments, message in (
        ((tmp_path,), "no pictures"),
        ((photos, "--sheet", photos / "coffee.jpg"), "overwrite the input"),
        ((photos, "--sheet", tmp_path / "sheet.pdf"), "end its name"),
        ((photos, "--save", photos), "not an empty folder"),
        ((photos, "--task", "gap", "--masks", photos), "not both"),
        ((photos, "--results", photos, "--backend", "cpu"), "place of a model"),
        ((photos, "--model", tmp_path), "no checkpoint"),
        ((photos, "--model", paper_model, "--network-only"), "only 128x128"),
        ((photos, "--size", 100, "--network-only"), "multiples of 64"),
    ):
        assert message in refusal("evaluate", *arguments)
