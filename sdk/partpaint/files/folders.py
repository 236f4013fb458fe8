"""Works out which picture goes with which mask, and where each result is written."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from partpaint.errors import PartPaintError, one_line
from partpaint.files.atomic import real_path
from partpaint.files.formats import ALL_FORMATS, format_for
from partpaint.files.lists import folded

MASK_SUFFIX = re.compile(r"[-_. ]mask\d*$")
OUTPUT_MARK = ".partpaint-output"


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
    """The work, and the files in a folder that are passed over because they are neither pictures nor their masks."""
    if source.is_dir():
        if output.is_file():
            raise PartPaintError(f"{source} is a folder, so -o must be one too, but {output} is a file")
        root, files = source, files_below(source, skip=(mask, output))
    else:
        root, files = source.parent, [source]
    pictures = [file for file in files if file == source or _is_picture(file)]
    others = set(files) - set(pictures)

    by_name: dict[str, list[Path]] = defaultdict(list)

    def masks_of(picture: Path) -> tuple[Path, ...]:
        relative = picture.relative_to(root)
        return tuple(by_name[_key(relative)] or by_name[_key(relative.with_suffix(""))])

    if mask and mask.is_dir():
        beside = real_path(mask) == real_path(root)  # then only "_mask" tells the masks from the pictures
        for file in filter(_is_picture, files_below(mask, skip=(source, output))):
            name = _key(file.relative_to(mask).with_suffix(""))
            for key in {name, MASK_SUFFIX.sub("", name)} - ({name} if beside else set()):
                by_name[key].append(file)
        if beside and source.is_dir():  # face-mask.jpg is a picture if it has a mask of its own
            unpainted = {each for each in pictures if MASK_SUFFIX.search(each.stem.lower()) and not masks_of(each)}
            pictures = [picture for picture in pictures if picture not in unpainted]
            for files_named in by_name.values():
                files_named[:] = [file for file in files_named if root / file.relative_to(mask) in unpainted]
            others |= unpainted - {root / file.relative_to(mask) for each in pictures for file in masks_of(each)}
    if not pictures:
        raise PartPaintError(f"there are no pictures in {source}")

    tasks = []
    for picture in pictures:
        relative = picture.relative_to(root)
        target = output / relative if source.is_dir() or output.is_dir() or not output.suffix else output
        format_for(target)
        masks = None if mask is None else masks_of(picture) if mask.is_dir() else (mask,)
        tasks.append(Task(picture, masks, by_seed(target, seeds)))
    return tasks, sorted(others)


def originals_in(output: Path, inputs: Collection[Path]) -> list[Path]:
    """The pictures that an output folder holds, if it lies within an input folder and no run has marked it."""
    if not output.is_dir() or (output / OUTPUT_MARK).exists():
        return []
    within = (set(files_below(folder)) - set(files_below(folder, skip=(output,))) for folder in inputs)
    return sorted(file for files in within for file in files if _is_picture(file))


def mark_as_output(output: Path, inputs: Collection[Path]) -> None:
    """So that a later run can tell this one's results from originals."""
    if any(real_path(folder) in real_path(output).parents for folder in inputs):
        try:
            (real_path(output) / OUTPUT_MARK).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PartPaintError(f"cannot write {output}: {one_line(error)}") from error


def by_seed(output: Path, seeds: range) -> dict[int, Path]:
    return {seed: output.with_stem(f"{output.stem}.seed{seed}") if len(seeds) > 1 else output for seed in seeds}


def files_below(folder: Path, skip: Collection[Path | None] = ()) -> list[Path]:
    """All, through links too, but hidden ones, such as macOS's "._" files, and those in `skip`."""
    skipped = {real_path(path) for path in skip if path}

    def refuse(error: OSError) -> None:
        raise PartPaintError(f"cannot list {error.filename}: {error.strerror}")

    def walk(parent: Path, above: set[Path]) -> Iterator[Path]:
        real = real_path(parent)
        above = above | {real, *real.parents}  # a link to one of these would lead in a circle
        _, folders, files = next(os.walk(parent, onerror=refuse))
        for name, is_folder in (dict.fromkeys(files, False) | dict.fromkeys(folders, True)).items():
            if not name.startswith(".") and (target := real_path(real / name)) not in skipped and target not in above:
                yield from walk(parent / name, above) if is_folder else [parent / name]

    return sorted(walk(folder, set()))


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in ALL_FORMATS


def _key(name: Path) -> str:
    return folded(name.as_posix())
