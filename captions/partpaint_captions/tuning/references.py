"""Reads reference captions in COCO's and Flickr8k's styles."""

import codecs
import csv
import io
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from partpaint.errors import PartPaintError, one_line

log = logging.getLogger("partpaint")

NUMBERED = re.compile(r"#\d+$")  # as in Flickr8k.token.txt
AFTER_NAME = re.compile(r"[\t,;|]")


class Example(NamedTuple):
    photo: Path
    references: list[str]


def read_examples(captions: Path, photos: Path) -> list[Example]:
    """Each photo of the folder that has captions, in the order of their names."""
    by_name = defaultdict(list)
    try:
        data = captions.read_bytes()
        text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
        for name, caption in _coco(text) if text.lstrip().startswith(("{", "[")) else _table(text):
            if caption.strip():
                by_name[PurePosixPath(name)].append(caption.strip())
    except UnicodeDecodeError as error:
        raise PartPaintError(f"cannot read {captions}: it is not UTF-8 text") from error
    except (LookupError, TypeError, AttributeError) as error:
        raise PartPaintError(
            f"cannot read {captions}: COCO captions have `images` with `id` and `file_name`, "
            "and `annotations` with `image_id` and `caption`"
        ) from error
    except (OSError, ValueError, csv.Error) as error:
        raise PartPaintError(f"cannot read {captions}: {one_line(error)}") from error

    present = {
        name for name in by_name if not name.is_absolute() and ".." not in name.parts and (photos / name).is_file()
    }
    if not present:
        raise PartPaintError(f"none of the {len(by_name)} photos that {captions} names is in {photos}")
    if missing := by_name.keys() - present:
        log.warning("passing over %d photos that are not in %s, such as %s", len(missing), photos, min(missing))
    return [Example(photos / name, by_name[name]) for name in sorted(present)]


def _coco(text: str) -> Iterator[tuple[str, str]]:
    document = json.loads(text)
    names = {image["id"]: image["file_name"] for image in document["images"]}
    return ((names[note["image_id"]], note["caption"]) for note in document["annotations"])


def _table(text: str) -> Iterator[tuple[str, str]]:
    """Lines of a name and a caption, under a header or not."""
    first = text.lstrip().partition("\n")[0]
    if not (separator := re.search("\t", first) or AFTER_NAME.search(first)):
        raise ValueError("its lines must be a photo's name and a caption, with a tab or a comma between them")
    # In Flickr8k.token.txt a quotation mark is part of the caption, and need not be closed.
    quote = None if separator[0] == "\t" else '"'
    rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator[0], quotechar=quote) if row]
    for name, *caption in rows if "." in rows[0][0] else rows[1:]:
        numbered = len(caption) > 1 and caption[0].strip().isdigit()  # a column that counts each photo's captions
        yield NUMBERED.sub("", name.strip()), separator[0].join(caption[numbered:])
