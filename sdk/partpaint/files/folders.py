"""Works out which picture goes with which mask, and where each result is written."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from partpaint.errors import PartPaintError
from partpaint.files.formats import FORMATS, format_for

MASK_SUFFIX = re.compile(r"[-_. ]mask\d*$")


@dataclass(frozen=True)
class Task:
    picture: Path
    masks: tuple[Path, ...] | None  # every file that could be its mask; None if it needs none
    outputs: dict[int, Path]  # by seed

    @property
    def mask(self) -> Path | None:
        if self.masks is not None and len(self.masks) != 1:
            found = (
                f"there are several: {', '.join(mask.name for mask in self.masks)}" if self.masks else "there is none"
            )
            raise PartPaintError(f"it needs one mask named like {self.picture.stem}.png, and {found}")
        return self.masks[0] if self.masks else None


def list_tasks(source: Path, mask: Path | None, output: Path, seeds: range) -> tuple[list[Task], list[Path]]:
    """The work, and the files in a folder that are passed over because they are not pictures."""
    if source.is_dir():
        if output.is_file():
            raise PartPaintError(f"{source} is a folder, so -o must be one too, but {output} is a file")
        root, files = source, _files(source, skip=(mask, output))
    else:
        root, files = source.parent, [source]
    pictures = [file for file in files if file == source or file.suffix.lower() in FORMATS]
    others = sorted(set(files) - set(pictures))

    by_name: dict[str, list[Path]] = defaultdict(list)
    if mask and mask.is_dir():
        beside = mask.resolve() == root.resolve()  # then only "_mask" tells the masks from the pictures
        for file in _files(mask, skip=(source, output)):
            name = _key(file.relative_to(mask).with_suffix(""))
            if file.suffix.lower() in (*FORMATS, ".gif") and (MASK_SUFFIX.search(name) or not beside):
                for key in {name, MASK_SUFFIX.sub("", name)}:
                    by_name[key].append(file)
        if beside and source.is_dir():
            pictures = [picture for picture in pictures if not MASK_SUFFIX.search(picture.stem.lower())]
    if not pictures:
        raise PartPaintError(f"there are no pictures in {source}")

    tasks = []
    for picture in pictures:
        relative = picture.relative_to(root)
        target = output / relative if source.is_dir() or output.is_dir() or not output.suffix else output
        format_for(target)
        masks = None
        if mask:
            masks = (
                tuple(by_name[_key(relative)] or by_name[_key(relative.with_suffix(""))]) if mask.is_dir() else (mask,)
            )
        tasks.append(Task(picture, masks, by_seed(target, seeds)))
    return tasks, others


def by_seed(output: Path, seeds: range) -> dict[int, Path]:
    return {seed: output.with_stem(f"{output.stem}.seed{seed}") if len(seeds) > 1 else output for seed in seeds}


def _key(name: Path) -> str:
    return unicodedata.normalize("NFC", name.as_posix()).lower()


def _files(folder: Path, skip: tuple[Path | None, ...]) -> list[Path]:
    """All below the folder but hidden ones, such as macOS's "._" files, and those in `skip`."""
    skipped = {path.resolve() for path in skip if path}

    def refuse(error: OSError) -> None:
        raise PartPaintError(f"cannot list {error.filename}: {error.strerror}")

    def wanted(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if not name.startswith(".") and Path(parent, name).resolve() not in skipped]

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = wanted(parent, folders)
        found += [Path(parent, name) for name in wanted(parent, names)]
    return sorted(found)
