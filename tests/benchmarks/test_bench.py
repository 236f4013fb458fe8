import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from partpaint.backends.selfcheck import sample_inputs
from partpaint.model.file import Model
from partpaint_bench.speed import harness
from partpaint_bench.speed.cases import Choices, make
from partpaint_bench.speed.suites import network, transmit
from partpaint_export.checkpoints import generator_of
from support.commands import refusal, run, succeed


def only(*names):
    return [word for name in names for word in ("--only", name)] + ["--seconds", 0]


def rows_of(path):
    return {row["name"]: row for row in json.loads(path.read_text())["rows"]}


def test_rows_are_checked_timed_saved_and_drawn(tmp_path):
    names = ["cpu", "torch-cpu-listed", "plain-export-cpu", "opencv"]
    options = ["--size", 64, "--batch", 3, "--mask", "free-form", "--breakdown", "--chart", tmp_path / "chart.png"]
    printed = succeed("bench", *only(*names), *options, "--json", tmp_path / "rows.json").output
    rows = rows_of(tmp_path / "rows.json")
    assert list(rows) == names and all(name in printed for name in (*names, "TFLOP/s", "repainting"))
    assert all(row["runs"] == 5 and row["error"] < (0.3 if name == "opencv" else 0.05) for name, row in rows.items())
    ours, listed, plain, _ = rows.values()
    assert ours["speedup"] == min(listed["median_ms"], plain["median_ms"]) / ours["median_ms"]
    assert 25 < ours["host_mb"] < listed["host_mb"]  # ours has no PyTorch in its process
    assert (np.asarray(Image.open(tmp_path / "chart.png").convert("RGB")) == (0xE8, 0x59, 0x0C)).all(2).any()

    model, counter = Model.load(), FlopCounterMode(display=False)
    with counter, torch.no_grad():
        generator_of(model)(*map(torch.from_numpy, sample_inputs(model.info, 1, 64, 64)))
    counted = sum(step["flop"] for step in ours["steps"] if step["kernel"] == "Conv")
    assert counted == counter.get_flop_counts()["Global"][torch.ops.aten.convolution]


def test_an_interrupted_run_keeps_its_rows_and_resumes(tmp_path, paper_model, monkeypatch):
    command = ["bench", "--model", paper_model, *only("cpu", "onnxruntime-cpu"), "--json", tmp_path / "rows.json"]
    set_up = harness._set_up

    def interrupted(case, entry, *rest):
        if entry.name != "cpu":
            raise KeyboardInterrupt
        set_up(case, entry, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(harness, "_set_up", interrupted)
        assert run(*command).exit_code == 1
    (before,) = rows_of(tmp_path / "rows.json").values()
    succeed(*command, "--resume")
    after, baseline = rows_of(tmp_path / "rows.json").values()
    assert after["resumed"] and after["median_ms"] == before["median_ms"] and after["speedup"]
    assert not baseline["resumed"]

    saved = (tmp_path / "rows.json").read_bytes()
    assert "differs in its model" in refusal("bench", "--json", tmp_path / "rows.json", "--resume")
    assert (tmp_path / "rows.json").read_bytes() == saved


def test_a_wrong_result_is_never_timed(monkeypatch, tmp_path):
    def other_weights(model):
        generator = generator_of(model)
        generator.head.bias.data += 0.002
        return generator

    monkeypatch.setattr(network, "generator_of", other_weights)
    line = refusal("bench", "--size", 64, *only("cpu"), "--json", tmp_path / "rows.json")
    assert "does not match the reference: cpu" in line and not rows_of(tmp_path / "rows.json")["cpu"]["runs"]


def test_whole_pictures_and_processes(tmp_path):
    succeed("bench", "pictures", "--size", 96, *only("cpu-new-mask", "cpu-outpaint"), "--json", tmp_path / "rows.json")
    assert [row["runs"] for row in rows_of(tmp_path / "rows.json").values()] == [5, 5]
    assert "whole process" in succeed("bench", "startup", "--size", 96, *only("help")).output


@pytest.mark.parametrize("generator", [0, 1])
def test_the_transmit_is_judged_by_the_scores_of_its_choices(device, generator):
    case = list(transmit.cases(Choices(None, (32,), (2,), ("four-side",), (), None)))[generator]
    entry = case.entries[0]
    source = make(entry.maker, entry.arguments()).run()
    assert case.error(entry, source) <= entry.tolerance < case.error(entry, source[::-1])


@pytest.mark.no_gpu
def test_what_cannot_be_timed_is_refused():
    assert "multiples of 64" in refusal("bench", "--size", 100)
    assert "no such to time" in refusal("bench", "--only", "such")
    assert "export --int8" in refusal("bench", "--precision", "int8")
    assert "cuda cannot run" in refusal("bench", "--size", 64, *only("cuda"))
