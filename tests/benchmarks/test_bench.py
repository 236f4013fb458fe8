import json

import pytest

from partpaint_bench import contenders
from support.commands import refusal, run, succeed

ON_THE_CPU = ["cpu", "torch-cpu", "torch-cpu-listed", "onnxruntime-cpu"]


@pytest.mark.parametrize("generator", ["edge", "paper"])
def test_rows_are_checked_timed_and_saved(tmp_path, paper_model, generator):
    model = ["--model", paper_model] if generator == "paper" else ["--size", 64, "--batch", 3, "--mask", "hole"]
    only = [word for name in ON_THE_CPU for word in ("--only", name)]
    assert (
        "torch-cpu-listed" in succeed("bench", *model, *only, "--seconds", 0, "--json", tmp_path / "rows.json").output
    )
    report = json.loads((tmp_path / "rows.json").read_text())
    ours, *baselines = report["rows"]
    assert [row["name"] for row in report["rows"]] == ON_THE_CPU and report["hardware"]["cores"]
    assert all(row["error"] < 0.05 and row["runs"] == 5 for row in report["rows"])
    assert ours["speedup"] == min(row["median_ms"] for row in baselines) / ours["median_ms"]


def test_a_wrong_result_is_never_timed(monkeypatch):
    def wrong(model, inputs):
        return contenders.Contender(False, contenders.ours("cpu", model, inputs).painting + 0.002, pytest.fail)

    monkeypatch.setitem(contenders.CONTENDERS, "cpu", wrong)
    result = run("bench", "--size", 64, "--only", "cpu")
    assert result.exit_code == 1 and "does not match the reference: cpu" in result.stderr


def test_a_size_that_the_model_cannot_take_is_refused():
    assert "multiples of 64" in refusal("bench", "--size", 100)
