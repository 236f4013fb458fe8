"""A run's folder: the state that it resumes from, its scores, and the tuned captioner."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch

from partpaint.errors import PartPaintError, one_line
from partpaint.files.atomic import replacing
from partpaint_captions.captioner import Captioner

FORMAT = 1
STATE, SCORES = "tuning-state.pt", "scores.json"


class Run:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        """`settings` are those that must not change when the run resumes."""
        self.folder, self.settings, self.state = folder, settings, None
        if (folder / STATE).exists():
            self.state = self._read_state()
        elif folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise PartPaintError(f"{folder} is in use, and holds no run to resume: choose another name for -o")

    def _read_state(self) -> dict[str, Any]:
        try:
            state = torch.load(self.folder / STATE, map_location="cpu", weights_only=True)
            version = int(state["format"])
        except Exception as error:  # a damaged archive fails in many ways
            raise PartPaintError(f"cannot resume from {self.folder / STATE}: it is damaged") from error
        if version > FORMAT:
            raise PartPaintError(f"{self.folder} was written by a later partpaint: upgrade to resume it")
        if changed := [name for name, value in self.settings.items() if state["settings"][name] != value]:
            raise PartPaintError(
                f"{self.folder} was started with another {changed[0]} ({state['settings'][changed[0]]}): "
                "give the same, or choose another name for -o"
            )
        return dict(state)

    def save_state(self, **state: Any) -> None:
        with replacing(self.folder / STATE) as file:
            torch.save({"format": FORMAT, "settings": self.settings, **state}, file)

    def save_scores(self, scores: dict[str, Any]) -> None:
        with replacing(self.folder / SCORES) as file:
            file.write(json.dumps({"format": FORMAT, **scores}, indent=1).encode())

    def save_captioner(self, captioner: Captioner) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix=".partpaint-", dir=self.folder) as partial:
                captioner.save(Path(partial))
                # Nothing loads without its configuration, so that goes last.
                for path in sorted(Path(partial).iterdir(), key=lambda path: path.name == "config.json"):
                    path.replace(self.folder / path.name)
        except OSError as error:
            raise PartPaintError(f"cannot write {self.folder}: {one_line(error)}") from error
