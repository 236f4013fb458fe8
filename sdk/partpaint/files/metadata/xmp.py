"""Keeps the harmless properties of an XMP packet, in time and memory that are bounded."""

import re
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

from partpaint.files.metadata.values import SHORT, is_harmless

MOST_MARKUP = 100_000  # tags and attributes. A heavily edited photo has a few thousand
# The schemas of standards and of photo managers, by the start of their names. Of others, only short values are kept.
KNOWN = re.compile(
    r"adobe:ns:meta/|https?://(www\.|ns\.)?(w3\.org|adobe\.com|purl\.org|iptc\.org|useplus\.org|cipa\.jp"
    r"|creativecommons\.org|prismstandard\.org|metadataworkinggroup\.com|microsoft\.com/photo|digikam\.org"
    r"|darktable\.sf\.net|acdsee\.com|camerabits\.com|rs\.tdwg\.org)/"
)
# What would be untrue of the output: it is upright, and has no thumbnail, motion clip, depth map or gain map.
STALE = re.compile(
    r"\w+:Thumbnails|tiff:Orientation|xmpNote:HasExtendedXMP|(xmpGImg|GImage|GDepth|G?Container|hdrgm):.*"
    r"|G?Camera:(MotionPhoto|MicroVideo).*"
)
WRAPPER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{}<?xpacket end="w"?>'


def clean_xmp(packet: bytes) -> bytes:
    """Raises ValueError, with the reason, if none of it can be kept."""
    if packet.count(b"<") + packet.count(b"=") > MOST_MARKUP:
        raise ValueError("too long")
    try:
        root = _parse(packet)
        declared = [(name, uri) for each in root.iter() for name, uri in each.items() if name.startswith("xmlns:")]
        others = {name for name, uri in declared if not KNOWN.match(uri)}
        _prune(root, {name.removeprefix("xmlns:") for name, _ in declared if name not in others} | {"xml", "xmlns"})
        return _serialised(root)
    except (expat.ExpatError, LookupError, ValueError, RecursionError) as error:
        raise ValueError("damaged") from error


def shortened(packet: bytes, limit: int) -> tuple[bytes, list[str]]:
    """A clean packet without as many of its longest properties as it takes to fit, and their names."""
    root, excess, names = _parse(packet), len(packet) - limit, []
    descriptions = [each for rdf in (root, *root) for each in rdf if each.tag == "rdf:Description"] or [root]
    sizes = {child: len(tostring(child, "unicode").encode()) for each in descriptions for child in each}
    for child in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess > 0:
            excess -= sizes.pop(child)
            names.append(child.tag)
    for each in descriptions:
        each[:] = [child for child in each if child in sizes]
    return (_serialised(root), names) if excess <= 0 else (b"", ["all of it"])


def _parse(packet: bytes) -> Element:
    """Names keep their prefixes, as XMP's readers expect. CDATA becomes text, and comments are left behind."""

    def refuse(*declaration: object) -> None:
        raise ValueError("entities can expand without limit, and XMP has none")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler, parser.buffer_text = builder.data, refuse, True
    is_utf16 = b"\0" in packet[:4]
    parser.Parse(packet if is_utf16 else packet.strip(b"\0 \r\n"), True)
    return builder.close()


def _prune(element: Element, known: set[str]) -> None:
    def keeps(name: str, values: list[str]) -> bool:
        fits = name.partition(":")[0] in known or sum(len(value.strip()) for value in values) <= SHORT
        return fits and not STALE.fullmatch(name) and all(map(is_harmless, values))

    def values_of(child: Element) -> list[str]:
        if child.tag.partition(":")[0] in known:  # what is below it is judged in its turn
            return [child.text or ""]
        attributes = (value for each in child.iter() for name, value in each.items() if not name.startswith("xmlns"))
        return [*child.itertext(), *attributes]

    element.attrib = {name: value for name, value in element.items() if keeps(name, [value])}
    element[:] = [child for child in element if keeps(child.tag, values_of(child))]
    if len(element) or not is_harmless(element.text or ""):
        element.text = None
    for child in element:
        child.tail = None
        if child.tag.partition(":")[0] in known:
            _prune(child, known)


def _serialised(root: Element) -> bytes:
    return WRAPPER.format(tostring(root, "unicode")).encode()
