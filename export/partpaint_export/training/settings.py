"""What a run is asked for. `Settings` are fixed for its life, and `Session` may differ each time it resumes."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from partpaint.errors import PartPaintError

BUNDLED, SCRATCH = "bundled", "scratch"
OPTIONS = {"start": "--from", "ablations": "--ablate"}  # where the name is not the field's


@dataclass(frozen=True)
class Settings:
    """Zero stands for a default that depends on the generator or the device."""

    recipe: str = "fast"
    start: str = BUNDLED  # or SCRATCH, or a path
    size: int = 0
    width: int = 0
    ablations: tuple[str, ...] = ()
    batch: int = 0  # over all processes
    masks: str = "mixed"
    hidden: tuple[int, int] | None = None
    photo_side: int = 512
    rate: float = 1.0
    seed: int = 0

    @property
    def from_scratch(self) -> bool:
        return self.start == SCRATCH

    def stored(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self))))

    def check_against(self, stored: dict[str, Any], run: Path, *, only: tuple[str, ...] = ()) -> None:
        def spelt(name: str, value: Any) -> str:
            option = OPTIONS.get(name, f"--{name.replace('_', '-')}")
            if not value and name != "seed":
                return f"no {option}"
            separator = ":" if name == "hidden" else f" {option} "
            return f"{option} {separator.join(map(str, value)) if isinstance(value, list) else value}"

        ours = self.stored()
        if differing := [name for name in only or ours if stored.get(name) != ours[name]]:
            theirs = ", ".join(spelt(name, stored.get(name)) for name in differing)
            raise PartPaintError(
                f"{run} holds a run with another configuration ({theirs}): give the same to resume it, or another -o"
            )


@dataclass(frozen=True)
class Session:
    photos: Path
    run: Path
    listing: Path | None = None
    held_out: Path | None = None
    steps: int | None = None
    minutes: float | None = None
    save_minutes: float = 5.0
    keep: int = 3
    workers: int | None = None
    compile: bool | None = None

    def progress(self, step: int, seconds: float) -> float:
        """From 0 to 1, by whichever limit is nearer."""
        by_steps, by_time = step / self.steps if self.steps else 0, seconds / 60 / self.minutes if self.minutes else 0
        return min(1.0, max(by_steps, by_time))
