"""What a file says about its picture, less anything that could show the picture before it was painted."""

import logging
import re
import struct
from dataclasses import dataclass, field
from xml.dom import Node, minidom
from xml.parsers.expat import ExpatError

from PIL import Image
from PIL.ExifTags import IFD, Base

log = logging.getLogger("partpaint")

# The main directory also holds a TIFF's layout, previews and layers, so only these are kept from it.
DESCRIPTIVE_TAGS = {
    *(Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime, Base.Artist),
    *(Base.HostComputer, Base.Copyright, Base.Rating, Base.RatingPercent, Base.WhitePoint, Base.PrimaryChromaticities),
    *(Base.XResolution, Base.YResolution, Base.ResolutionUnit),
    *(Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
}
# Thumbnails, and pointers to the motion clips, depth maps and gain maps that are not carried over.
XMP_DROPPED = re.compile(
    r"\w+:Thumbnails|tiff:Orientation|xmpNote:HasExtendedXMP|(xmpGImg|GImage|GDepth|G?Container|hdrgm):.*"
    r"|G?Camera:(MotionPhoto|MicroVideo).*"
)
ENCODED_DATA = re.compile(r"[A-Za-z0-9+/=\r\n]{256}")
IPTC = 0x0404  # among Photoshop's resources, beside its thumbnail


@dataclass
class Metadata:
    profile: bytes | None = None
    exif: Image.Exif = field(default_factory=Image.Exif)
    xmp: bytes | None = None
    iptc: bytes | None = None
    comment: bytes | None = None
    text: dict[str, str] = field(default_factory=dict)
    dpi: tuple[float, float] | None = None

    @classmethod
    def of(cls, image: Image.Image) -> "Metadata":
        info, text = image.info, getattr(image, "text", {})
        dpi = info.get("dpi")
        return cls(
            profile=info.get("icc_profile"),
            exif=_clean_exif(image.getexif()),
            xmp=_clean_xmp(info.get("xmp")),
            iptc=info.get("photoshop", {}).get(IPTC),
            comment=info.get("comment") if isinstance(info.get("comment"), bytes) else None,
            text={
                key: value
                for key, value in text.items()
                if not key.startswith(("Raw profile type", "XML:")) and not ENCODED_DATA.search(value)
            },
            dpi=(float(dpi[0]), float(dpi[1])) if dpi and all(1 < side < 65536 for side in dpi) else None,
        )

    def exif_for(self, height: int, width: int) -> Image.Exif:
        exif = _clean_exif(self.exif)
        if Base.ExifImageWidth in exif.get(IFD.Exif, {}):
            exif[IFD.Exif].update({Base.ExifImageWidth: width, Base.ExifImageHeight: height})
        return exif


def _clean_exif(original: Image.Exif) -> Image.Exif:
    def directory(name: IFD) -> dict[int, object]:
        held = original.get(name)
        return dict(held if isinstance(held, dict) else original.get_ifd(name))

    exif = Image.Exif()
    try:
        exif.update({tag: original[tag] for tag in DESCRIPTIVE_TAGS if tag in original})
        for name in (IFD.Exif, IFD.GPSInfo):
            if name in original and (tags := directory(name)):
                tags.pop(IFD.MakerNote, None)  # cameras keep previews there
                if isinstance(tags.get(IFD.Interop), int):
                    tags[IFD.Interop] = dict(original.get_ifd(IFD.Interop))
                exif[name] = tags
        exif.tobytes()
    except (struct.error, TypeError, ValueError, LookupError, AttributeError):
        log.warning("the picture's EXIF data is damaged, and is left out")
        return Image.Exif()
    return exif


def _clean_xmp(packet: bytes | str | None) -> bytes | None:
    if not packet:
        return None
    try:
        document = minidom.parseString((packet.encode() if isinstance(packet, str) else packet).strip(b"\0 \r\n"))
    except (ExpatError, LookupError, ValueError):
        log.warning("the picture's XMP data is damaged, and is left out")
        return None
    for element in document.getElementsByTagName("*"):
        text = "".join(child.data for child in element.childNodes if child.nodeType == Node.TEXT_NODE)
        if element.parentNode and (XMP_DROPPED.fullmatch(element.tagName) or ENCODED_DATA.search(text)):
            element.parentNode.removeChild(element)
        for name, value in list(element.attributes.items()):
            if XMP_DROPPED.fullmatch(name) or ENCODED_DATA.search(value):
                element.removeAttribute(name)
    return "".join(child.toxml() for child in document.childNodes).encode()
