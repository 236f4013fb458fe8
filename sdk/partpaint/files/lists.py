"""Text files that name photos, as they are saved on any system."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from partpaint.errors import PartPaintError, one_line


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that PowerShell and Notepad write. Every line ends in a line feed."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeError as error:
        raise PartPaintError(f"cannot read {path}: it is not UTF-8 text") from error
    except OSError as error:
        raise PartPaintError(f"cannot read {path}: {one_line(error)}") from error


def folded(name: str) -> str:
    """The same for names that Windows or macOS take for the same."""
    return unicodedata.normalize("NFC", name).lower()


class Names:
    """A folder's files, by their paths within it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for name in names:
            for ending in {*_endings(folded(name)), *_endings(folded(name.rpartition(".")[0]))}:
                self._by_ending[ending].append(name)

    def like(self, written: str) -> list[str]:
        """Those whose paths end most like one from another machine, which may be in quotes or have no suffix."""
        return self.named(written) or self._nearest(_plain(written))

    def named(self, written: str) -> list[str]:
        """Those whose whole path is given, after any leading folders. Letter case counts only between several."""
        path = "/" + _plain(written)
        found = [name for name in self._nearest(path) if folded(path).endswith(folded(f"/{name}"))]
        return [name for name in found if path.endswith(f"/{name}")] or found

    def _nearest(self, path: str) -> list[str]:
        return next((self._by_ending[end] for end in _endings(folded(path)) if end in self._by_ending), [])


def _plain(written: str) -> str:
    path = written.strip().replace("\\", "/")
    return path[1:-1] if path[:1] == path[-1:] and path[:1] in ('"', "'") else path


def _endings(path: str) -> Iterator[str]:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    return ("/".join(parts[start:]) for start in range(len(parts)))
