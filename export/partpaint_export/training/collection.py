"""A run's photos: those that it trains on, and a few that it is judged on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from partpaint.errors import PartPaintError
from partpaint_export.photos.files import list_pictures, name_hash
from partpaint_export.training.reduced import ReducedPhotos
from partpaint_export.training.settings import Session

MOST_HELD_OUT = 16
LANDMARKS = 64


@dataclass(frozen=True)
class Collection:
    training: list[str]
    held_out: list[np.ndarray]
    record: dict[str, Any]  # by which a resumed run knows its photos. It holds no names

    @classmethod
    def gather(
        cls,
        session: Session,
        masks: Path | None,
        reader: ReducedPhotos,
        earlier: dict[str, Any] | None,
        skip: Callable[[str], None],
    ) -> "Collection":
        names = sorted(
            list_pictures(session.photos, skip=(session.held_out, masks), only=session.listing), key=name_hash
        )
        if earlier:
            _check_same_photos(session, names, earlier)
        if session.held_out:
            if session.held_out.resolve() == session.photos.resolve():
                raise PartPaintError("--held-out must be another folder than the one that is trained on")
            folder, count = session.held_out, MOST_HELD_OUT
            candidates = sorted(list_pictures(folder), key=name_hash)
        else:
            before = set(earlier["held_out"]) if earlier else set()
            kept = [name for name in names if name_hash(name) in before]
            folder, candidates, count = session.photos, kept or names, len(kept) or len(names) // 10

        held_out = _readable(folder, candidates, min(max(count, 1), MOST_HELD_OUT), reader, skip)
        withheld = set() if session.held_out else set(held_out)
        training = [name for name in names if name not in withheld]
        if not held_out:
            raise PartPaintError(f"none of the pictures in {folder} can be read")
        if not _readable(session.photos, training, 1, reader, skip):
            raise PartPaintError(f"{session.photos} has too few readable pictures: one to hold out and one to train on")
        landmarks = {name_hash(name): _file_size(session.photos / name) for name in names[:LANDMARKS]}
        record = {
            "count": len(names),
            "landmarks": list(landmarks.items()),
            "held_out": sorted(map(name_hash, withheld)),
        }
        return cls(training, list(held_out.values()), record)


def _readable(
    folder: Path, names: list[str], count: int, reader: ReducedPhotos, skip: Callable[[str], None]
) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    for name in names:
        if len(found) == count:
            break
        try:
            found[name] = reader.read(folder / name)
        except PartPaintError as error:
            skip(str(error))
    return found


def _check_same_photos(session: Session, names: list[str], earlier: dict[str, Any]) -> None:
    """The folder may have moved, and gained or lost some photos."""
    sizes = dict(earlier["landmarks"])
    found = sum(sizes[key] == _file_size(session.photos / name) for name in names if (key := name_hash(name)) in sizes)
    if 2 * found < len(sizes):
        raise PartPaintError(
            f"{session.run} holds a run on other photos than {session.photos}: "
            f"choose another -o, with --from {session.run} to build on it"
        )


def _file_size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
