"""Reads reference captions in COCO's and Flickr8k's styles."""

import csv
import io
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from partpaint.errors import PartPaintError, one_line
from partpaint.files.folders import files_below
from partpaint.files.formats import ALL_FORMATS
from partpaint.files.lists import Names, read_text

log = logging.getLogger("partpaint")

NUMBERED = re.compile(r"#\d+$")  # as in Flickr8k.token.txt
SUFFIX = "|".join(map(re.escape, ALL_FORMATS))
FIRST_ROW = re.compile(rf'^.*?(?:{SUFFIX})(?:#\d+)?"? *([\t,;|])', re.MULTILINE | re.IGNORECASE)
CAPTION_TITLES = ("caption", "text", "comment", "description")
QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class Example(NamedTuple):
    photo: Path
    references: list[str]


def read_examples(captions: Path, photos: Path) -> list[Example]:
    """Each photo of the folder that has captions, in the order of their names."""
    text, by_name = read_text(captions), defaultdict(list)
    try:
        for name, caption in _coco(text) if text.lstrip().startswith(("{", "[")) else _table(text):
            if caption.strip():
                by_name[name.strip()].append(caption.strip())
    except (LookupError, TypeError, AttributeError) as error:
        raise PartPaintError(
            f"cannot read {captions}: COCO captions have `images` with `id` and `file_name`, "
            "and `annotations` with `image_id` and `caption`"
        ) from error
    except (ValueError, csv.Error) as error:
        raise PartPaintError(f"cannot read {captions}: {one_line(error)}") from error

    files = Names(file.relative_to(photos).as_posix() for file in files_below(photos, skip=(captions,)))
    present: dict[str, str] = {}  # each photo's name in the file
    missing = []
    for name in by_name:
        if len(found := files.named(name)) != 1:
            missing.append(name)
        elif (other := present.setdefault(found[0], name)) != name:
            raise PartPaintError(f"{captions} names both {other} and {name}, and either could be {photos / found[0]}")
    if not present:
        raise PartPaintError(f"none of the {len(by_name)} photos that {captions} names is in {photos}")
    if missing:
        log.warning("passing over %d photos that are not in %s, such as %s", len(missing), photos, min(missing))
    return [Example(photos / name, by_name[present[name]]) for name in sorted(present, key=Path)]


def _coco(text: str) -> Iterator[tuple[str, str]]:
    document = json.loads(text)
    names = {image["id"]: image["file_name"] for image in document["images"]}
    return ((names[note["image_id"]], note["caption"]) for note in document["annotations"])


def _table(text: str) -> Iterator[tuple[str, str]]:
    """Lines of a name and a caption. Those above the first file name are a title or a header."""
    if not (first := FIRST_ROW.search(text)):
        raise ValueError("its lines must be a photo's name and a caption, with a tab or a comma between them")
    separator, lines = first[1], io.StringIO(text[first.start() :])
    # In Flickr8k.token.txt a quotation mark is part of the caption, and need not be closed.
    quote = None if separator == "\t" else '"'
    header = text[: first.start()].rstrip().rpartition("\n")[2].lower().split(separator)[1:]
    column = next((index for index, title in enumerate(header) if title.strip('" ') in CAPTION_TITLES), None)
    for name, *cells in filter(None, csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)):
        if column is not None and len(cells) == len(header):
            cells = [cells[column]]
        numbered = len(cells) > 1 and cells[0].strip().isdigit()  # a column that counts each photo's captions
        caption = separator.join(cells[numbered:]).rstrip(f"{separator} ")
        if not quote and (quoted := QUOTED.fullmatch(caption)):  # by a spreadsheet
            caption = quoted[1].replace('""', '"')
        yield NUMBERED.sub("", name.strip().strip('"')), caption
