import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from filelock import FileLock
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from partpaint import Painter
from partpaint.model.file import BUNDLED, Model
from partpaint_export.checkpoints import load_generator, new_generator
from partpaint_export.training import checkpoint as checkpoint_module
from partpaint_export.training.batches import Batch, Batches
from partpaint_export.training.checkpoint import KEY, Checkpoint, checkpoints_in
from partpaint_export.training.recipes.fast import PULLS, FastRecipe
from partpaint_export.training.reduced import ReducedPhotos
from partpaint_export.training.run import Run
from partpaint_export.training.settings import Session, Settings
from partpaint_export.training.trainer import Trainer
from support.commands import python, refusal, run, succeed

FAST = ("--size", 64, "--batch", 2, "--steps", 3)
PAPER = ("--recipe", "paper", "--size", 128, "--width", 2, "--batch", 1)
CPU = torch.device("cpu")


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """Here and in new processes, since the number of threads changes how sums are rounded."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def fast_run(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fast")
    return folder, succeed("train", photos, "-o", folder, *FAST)


@pytest.fixture(scope="module")
def finished_paper_run(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    succeed("train", photos, "-o", folder, *PAPER, "--steps", 3, "--save-minutes", 0, "--keep", 2)
    return folder


@pytest.fixture
def paper_run(finished_paper_run, tmp_path):
    return shutil.copytree(finished_paper_run, tmp_path / "run")


def latest(folder):
    return Checkpoint.read(checkpoints_in(folder)[-1])


def contents(folder):
    return {path.name: path.read_bytes() for path in checkpoints_in(folder)}


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def before_step(monkeypatch, step, action):
    take_step = Trainer.take_step

    def patched(trainer, *arguments):
        if trainer.step == step:
            action(trainer)
        take_step(trainer, *arguments)

    monkeypatch.setattr(Trainer, "take_step", patched)


def test_a_fine_tune_exports_and_paints_and_keeps_the_licence(fast_run, tmp_path, painter, photo, hole):
    succeed("export", fast_run[0], "-o", tmp_path / "tuned.onnx")
    assert Model.load(tmp_path / "tuned.onnx").info == Model.load().info
    with Painter(tmp_path / "tuned.onnx", "cpu") as tuned:
        change = np.abs(tuned.inpaint(photo, hole).astype(int) - painter.inpaint(photo, hole))[hole > 0].mean()
    assert 0 < change < 10


def test_an_export_never_replaces_one_of_its_runs_checkpoints(fast_run):
    folder, _ = fast_run
    assert "overwrite" in refusal("export", folder, "-o", next(folder.glob("*.safetensors")))


def test_a_run_reports_and_logs(fast_run):
    folder, result = fast_run
    assert result.stderr.count("cut-short.jpg") == 1 and "skipped 1 unreadable" in result.stdout
    log = EventAccumulator(str(folder / "tensorboard"), {"images": 0, "scalars": 0}).Reload()
    assert [event.step for event in log.Scalars("loss/vgg")] == [1, 2, 3]
    assert [event.step for event in log.Images("held_out")] == [0, 3]
    before, after = (event.value for event in log.Scalars("held_out/psnr"))
    assert before > 10 and after > before - 0.3


def test_a_killed_run_resumes_to_the_same_weights(fast_run, photos, tmp_path):
    arguments = ["train", photos, "-o", tmp_path, *FAST]
    with subprocess.Popen([sys.executable, "-m", "partpaint", *map(str, arguments), "--save-minutes", "0"]) as process:
        while process.poll() is None and not (tmp_path / "step-0000002.safetensors").exists():
            time.sleep(0.02)
        process.kill()
    (tmp_path / ".partpaint-0123.part").write_text("half a checkpoint")
    assert "resuming at step 2" in succeed(*arguments, "--workers", 1).stdout
    assert_identical(latest(tmp_path).tensors, latest(fast_run[0]).tensors)
    assert not list(tmp_path.glob(".partpaint-*"))


def test_ctrl_c_saves_and_the_paper_recipe_resumes_to_the_same_weights(paper_run, photos, tmp_path, monkeypatch):
    arguments = "train", photos, "-o", tmp_path / "broken", *PAPER, "--steps", 3
    before_step(monkeypatch, 1, lambda _: signal.raise_signal(signal.SIGINT))
    assert run(*arguments).exit_code == 130
    assert latest(tmp_path / "broken").step == 2
    succeed(*arguments)
    assert_identical(latest(tmp_path / "broken").tensors, latest(paper_run).tensors)


TEAM_MEMBER = """
import os, sys
from safetensors.torch import save_file
from partpaint.cli import main
from partpaint_export.training.run import Run

def train(run, train=Run.train):
    finished = train(run)
    tensors = {name: value.contiguous() for name, value in run.trainer.tensors().items()}
    save_file(tensors | {"seen": run.batches[0][0].image}, run.session.run / os.environ["RANK"])
    return finished

Run.train = train
main()
"""


def test_two_processes_under_torchrun_end_with_identical_weights(photos, tmp_path):
    (tmp_path / "member.py").write_text(TEAM_MEMBER)
    launch = "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2
    result = python(*launch, tmp_path / "member.py", "train", photos, "-o", tmp_path / "run", *FAST, "--steps", 2)
    assert result.returncode == 0, result.stderr
    first, second = (load_file(tmp_path / "run" / rank) for rank in "01")
    assert not torch.equal(first.pop("seen"), second.pop("seen"))
    assert_identical(first, second)
    assert_identical(first, latest(tmp_path / "run").tensors)
    assert not torch.equal(first["generator.stem.weight"], load_generator(BUNDLED).stem.weight)


def test_the_paper_recipe_lowers_its_losses_at_the_papers_weights(photos, tmp_path):
    settings = Settings("paper", "scratch", size=128, width=4, batch=1, rate=10)
    training = Run(settings, Session(photos, tmp_path, steps=1), CPU)
    trainer, (batch, _) = training.trainer, training.batches[0]
    with torch.no_grad():
        total, before = trainer.recipe(batch)
    kl, adversarial, reconstruction, perceptual, style, critics = before
    assert total == pytest.approx(
        0.001 * kl + 0.1 * adversarial + 10 * reconstruction + 10 * perceptual + 250 * style + critics
    )
    for _ in range(24):
        trainer.take_step(batch, 0)
    with torch.no_grad():
        total_after, after = trainer.recipe(batch)
    assert total_after < 0.95 * total and after[2] < 0.8 * reconstruction
    assert (after < before)[2:].all()


def test_the_fast_step_never_waits_for_the_device():
    """Meta tensors have no values, so reading one fails, as it would while a CUDA graph is captured."""
    settings, meta = Settings(size=256, batch=32), torch.device("meta")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            torch.optim, "Adam", lambda parameters, *_, **__: torch.optim.SGD(parameters)
        )  # has no meta kernel
        patch.setattr(
            torch, "autocast", lambda _, *arguments, autocast=torch.autocast, **options: autocast("cpu", enabled=False)
        )
        trainer = Trainer(FastRecipe(new_generator("edge"), settings, meta, torch.bfloat16))
        shapes = (32, 256, 256, 3), (32, 256, 256), (32, 64, 8, 8), (2,)
        trainer.take_step(Batch(*map(torch.empty, shapes)).to(meta), 0)
    assert trainer.step == 1


def test_bfloat16_gives_the_losses_of_float32_and_compiling_takes_no_step(photos, tmp_path, monkeypatch):
    training = Run(Settings(size=64, batch=1), Session(photos, tmp_path, steps=1), CPU)
    trainer, (batch, _) = training.trainer, training.batches[0]
    torch.manual_seed(0)
    mixed = FastRecipe(load_generator(BUNDLED), training.settings, CPU, torch.bfloat16)
    with torch.no_grad():
        torch.testing.assert_close(mixed(batch)[1], trainer.recipe(batch)[1], rtol=0.05, atol=0.02)

    before = {name: value.clone() for name, value in trainer.tensors().items()}
    monkeypatch.setattr(torch, "compile", lambda objective, dynamic: objective)  # it takes minutes
    monkeypatch.setattr("partpaint_export.training.trainer.WARM_UP_STEPS", 1)
    trainer.compile(batch)
    assert_identical(trainer.tensors(), before)


def test_the_fast_terms_pull_as_set_and_new_critics_have_no_say(photos, tmp_path):
    training = Run(Settings(size=64, batch=1), Session(photos, tmp_path, steps=1), CPU)
    recipe, (batch, _) = training.trainer.recipe, training.batches[0]

    def pulls(step):
        recipe.prepare(step, 0.5, batch)
        weighted = recipe.weights * norms
        return dict(zip(PULLS, (weighted / norms[0]).tolist(), strict=True))

    painting = recipe._paint(batch).painting.detach().requires_grad_()
    norms = torch.stack(
        [torch.autograd.grad(x, painting, retain_graph=True)[0].norm() for x in recipe._judge(painting, batch)[0]]
    )
    assert pulls(0) == pytest.approx(PULLS | {"fool_pixels": 0, "fool_vgg": 0}, rel=1e-3)
    assert pulls(10_001) == pytest.approx(PULLS, rel=1e-3)


def test_every_photo_is_seen_once_in_an_epoch_and_deep_ones_keep_their_levels(tmp_path):
    for level in range(6):
        Image.new("I;16", (9, 7), 1000 + 20 * level).save(tmp_path / f"{level}.png")
    names, settings = [f"{level}.png" for level in range(6)], Settings("paper", size=128, batch=2)
    batches = Batches(
        tmp_path, names, ReducedPhotos(512, tmp_path / "none"), settings, new_generator("paper", 128, 1).info
    )
    seen = torch.cat([batches[step][0].image[:, 0, 0, 0] for step in range(6)]).float() * 65535
    for epoch in seen.chunk(2):
        assert epoch.sort().values.tolist() == pytest.approx(range(1000, 1120, 20), abs=1)
    assert not torch.equal(*seen.chunk(2))


def test_held_out_photos_are_not_trained_on_and_stay_held_out(paper_run, photos, tmp_path):
    moved = shutil.copytree(photos, tmp_path / "moved")
    settings = Settings("paper", "scratch", size=128, width=2, batch=1)

    def held_out():
        every = {path.relative_to(moved).as_posix() for path in moved.rglob("*.*")} - {"notes.txt"}
        return every - set(Run(settings, Session(moved, paper_run, steps=9), CPU).photos.training)

    before = held_out()
    for index in range(40):
        shutil.copy(moved / "coffee.jpg", moved / f"new{index}.jpg")
    assert len(before) == 1 and held_out() == before


def test_masks_and_held_out_photos_inside_the_folder_are_not_trained_on(photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    succeed("masks", "gap", "--count", 1, "--size", "128x128", "-o", folder / "masks")
    settings = Settings("paper", "scratch", size=128, width=2, masks=str(folder / "masks"))
    training = Run(settings, Session(folder, tmp_path / "run", held_out=folder / "more", steps=1), CPU)
    assert sorted(training.photos.training) == ["astronaut.webp", "chelsea.png", "coffee.jpg", "cut-short.jpg"]
    assert len(training.held_out) == 3
    np.testing.assert_array_equal(training.batches[0][0].hole[1], np.array(Image.open(folder / "masks/000000.png")) > 0)


def test_a_short_paper_run_exports_and_paints(paper_run, photo, hole):
    succeed("export", paper_run, "-o", paper_run / "paper.onnx")
    with Painter(paper_run / "paper.onnx", "cpu") as painter:
        assert (painter.inpaint(photo, hole) != photo).any(2)[hole > 0].mean() > 0.99


def test_a_finished_run_can_be_extended_and_keeps_its_end(paper_run, photos):
    assert list(contents(paper_run)) == ["step-0000002.safetensors", "step-0000003-final.safetensors"]
    assert "is finished" in succeed("train", photos, "-o", paper_run, *PAPER, "--steps", 3).stdout
    seconds = latest(paper_run).seconds
    succeed("train", photos, "-o", paper_run, *PAPER, "--minutes", (seconds + 0.001) / 60, "--keep", 1)
    assert list(contents(paper_run)) == ["step-0000003-final.safetensors", "step-0000004-final.safetensors"]


def test_the_average_trails_the_weights(paper_run):
    earlier, last = map(Checkpoint.read, checkpoints_in(paper_run))
    expected = {
        name: value.lerp(last.under("generator")[name], 5 / 7) for name, value in earlier.under("average").items()
    }
    torch.testing.assert_close(load_generator(paper_run).state_dict(), expected, atol=1e-9, rtol=1e-5)


def test_a_loss_that_is_not_finite_stops_the_run(paper_run, photos, monkeypatch):
    before = contents(paper_run)
    before_step(monkeypatch, 3, lambda trainer: trainer.recipe.generator.head.bias.data.fill_(torch.nan))
    result = run("train", photos, "-o", paper_run, *PAPER, "--steps", 9, "--save-minutes", 0)
    message = result.stderr.splitlines()[-1]
    assert result.exit_code == 1 and "step 4" in message and "not finite" in message and "step-0000003" in message
    assert contents(paper_run) == before


def test_a_full_disk_loses_no_checkpoint(paper_run, photos, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    before = contents(paper_run)
    monkeypatch.setattr(checkpoint_module, "save", full)
    assert "No space left" in run("train", photos, "-o", paper_run, *PAPER, "--steps", 4, "--keep", 1).stderr
    assert contents(paper_run) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "another configuration (--recipe paper, --from scratch)"),
        ((*PAPER, "--batch", 2, "--hidden", "5:9"), "(--batch 1, no --hidden)"),
        ((*PAPER, "--width", 3, "--ablate", "attention"), "(--width 2, no --ablate)"),
    ],
)
def test_a_run_from_another_configuration_is_refused(paper_run, photos, arguments, message):
    before = contents(paper_run)
    assert message in refusal("train", photos, "-o", paper_run, *arguments)
    assert contents(paper_run) == before


def test_a_run_on_other_photos_or_in_use_is_refused(paper_run, photos):
    assert "other photos" in refusal("train", photos / "more", "-o", paper_run, *PAPER)
    with FileLock(paper_run / ".lock"):
        assert "another run is training" in run("train", photos, "-o", paper_run, *PAPER).stderr


def test_bad_starts_are_refused_before_anything_is_written(paper_run, photos, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "one").mkdir()
    shutil.copy(photos / "coffee.jpg", tmp_path / "one")
    for arguments, message in (
        ((tmp_path / "empty",), "no pictures"),
        ((tmp_path / "absent",), "no folder"),
        ((tmp_path / "one",), "too few"),
        ((photos, "--from", photos / "coffee.jpg"), "not a checkpoint"),
        ((photos, "--from", tmp_path / "empty"), "no checkpoint"),
        ((photos, "--from", paper_run), "--recipe paper trains"),
        ((photos, "--recipe", "paper", "--from", paper_run, "--size", 256), "only --size 128"),
        ((photos, "--ablate", "attention"), "--recipe paper"),
        ((photos, "--held-out", photos), "another folder"),
        ((photos, "--size", 100), "multiple of 64"),
        ((photos, "--minutes", "nan"), "finite"),
        ((photos, "--masks", "circles"), "neither a folder"),
    ):
        assert message in refusal("train", *arguments, "-o", tmp_path / "new")
        assert not (tmp_path / "new").exists()


def test_an_ablation_evaluates_and_is_not_exported(photos, tmp_path):
    succeed("train", photos, "-o", tmp_path, *PAPER, "--ablate", "attention", "--ablate", "no-noise", "--steps", 1)
    assert "ablation (no-noise, attention)" in refusal("export", tmp_path, "-o", tmp_path / "model.onnx")
    assert "PyTorch" in succeed("evaluate", photos, "--model", tmp_path, "--size", 128, "--metric", "psnr").stdout


def test_damaged_and_newer_checkpoints_are_named(paper_run, photos):
    path = checkpoints_in(paper_run)[-1]
    sound = path.read_bytes()
    for damaged in (sound[:-100], sound[:-100] + bytes([sound[-100] ^ 1]) + sound[-99:]):
        path.write_bytes(damaged)
        assert "Move it away" in refusal("train", photos, "-o", paper_run, *PAPER)
    save_file({}, path, {KEY: json.dumps({"format_version": 2})})
    assert "newer release" in refusal("export", paper_run, "-o", paper_run / "model.onnx")


def test_version_1_is_as_documented(paper_run):
    """Later releases must open these, so none of it may change."""
    with safe_open(checkpoints_in(paper_run)[-1], "pt") as file:
        header, names = json.loads(file.metadata()["partpaint.checkpoint"]), set(file.keys())
    assert set(header) == {"format_version", "crc32", "step", "seconds", "generator", "settings", "photos"}
    assert header["format_version"] == 1
    assert header["generator"] == {"name": "paper", "licence": "unspecified", "size": 128, "width": 2, "ablations": []}
    assert {name.split(".")[0] for name in names} == {"average", "generator", "critics", "optimiser"}
    assert {"average.head.weight", "optimiser.generator.head.weight.exp_avg_sq"} <= names
    assert replace(Settings("paper", "scratch"), size=128, width=2, batch=1).stored() == header["settings"]
