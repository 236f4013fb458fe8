"""Chooses the output's container, encoder and pixel format, to keep as much of the input's as can be kept."""

import logging
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.codec.codec import UnknownCodecError, find_best_pix_fmt_of_list
from av.container import OutputContainer
from av.video.format import names as pixel_formats
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from partpaint.errors import PartPaintError
from partpaint.files import palette

log = logging.getLogger("partpaint")

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm", ".gif": "gif"}
ENCODERS = {"h264": "libx264", "hevc": "libx265", "vp9": "libvpx-vp9", "av1": "libsvtav1", "prores": "prores_ks"}
# Fast presets, at a quality at which a second encoding is hard to see.
OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "17"},
    "libx265": {"preset": "superfast", "crf": "19", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "6", "row-mt": "1", "crf": "22"},
    "libsvtav1": {"preset": "10", "crf": "22"},
    "ffv1": {"level": "3"},
}
PRORES_PROFILES = {"apco": "proxy", "apcs": "lt", "apcn": "standard", "apch": "hq", "ap4h": "4444", "ap4x": "4444xq"}
PLANAR = sorted(name for name in pixel_formats if re.fullmatch(r"(yuv[aj]?4\d\dp|gbra?p|gray)((9|1\d)le)?", name))


def container_for(path: Path) -> str:
    if path.suffix.lower() not in CONTAINERS:
        raise PartPaintError(f"cannot write {path}: end its name in .mp4, .mov, .mkv, .webm or .gif")
    return CONTAINERS[path.suffix.lower()]


def holds(container: OutputContainer, codec: str) -> bool:
    if container.format.name == "mov" and codec in ("libvpx-vp9", "libsvtav1", "opus", "flac"):
        return False  # it says that it does, and then refuses them
    if container.format.name == "mp4" and codec.startswith("pcm_"):
        return False  # FFmpeg before 6.1 reads it as noise
    return codec in container.supported_codecs


@dataclass
class Encoding:
    encoder: str
    options: dict[str, str]
    encoded_format: str
    painted_format: str  # the input's, in planes

    def __post_init__(self) -> None:
        self._before, self._after = VideoReformatter(), VideoReformatter()  # one for each thread

    @classmethod
    def choose(
        cls,
        source: av.VideoStream,
        first: av.VideoFrame,
        container: OutputContainer,
        codec: str | None,
        crf: int | None,
    ) -> "Encoding":
        encoder = ENCODERS.get(codec, codec) if codec else _encoder_like(source, container)
        try:
            formats = [layout.name for layout in av.Codec(encoder, "w").video_formats or ()]
        except UnknownCodecError:
            formats = []
        if not formats:
            raise PartPaintError(f"there is no video encoder called {codec}: try {', '.join(ENCODERS)} or ffv1")
        if not holds(container, encoder):
            raise PartPaintError(f"{codec} cannot be stored in {container.format.name}: end the output's name in .mkv")
        if not _keeps_shape(source, container, encoder):
            raise PartPaintError(
                f"the video's pixels are not square, and {encoder} in {container.format.name} would lose their shape: "
                "end the output's name in .mp4"
            )

        if encoder != "ffv1":
            formats = [name for name in formats if name in PLANAR] or formats
        if encoder == "libx265" or (encoder.startswith("libvpx") and container.format.name == "mp4"):
            formats = [name for name in formats if not _has_alpha(av.VideoFormat(name))]  # listed, but then lost
        if encoder in ("libx264", "libx265") and (first.width % 2 or first.height % 2):
            formats = [name for name in formats if not re.search("42[02]", name)]  # those need even sides
        elif first.format.is_rgb and "crf" in OPTIONS.get(encoder, ()):
            formats = [name for name in formats if "420" in name]  # which every player takes
        encoded = "pal8" if encoder == "gif" else _nearest(formats, first.format.name)
        options = dict(OPTIONS.get(encoder, {}))
        if crf is not None:
            if any(option.name == "crf" for option in av.Codec(encoder, "w").create().supported_options.private):
                options["crf"] = str(crf)
            else:
                log.warning("--crf has no effect on %s", encoder)
        if encoder == "prores_ks":
            options["profile"] = PRORES_PROFILES.get(source.cctx.codec_tag, "4444" if "444" in encoded else "hq")
        if encoder in ("libx264", "libx265"):
            name = f"{encoder[3:]}-params"
            options[name] = ":".join(filter(None, [options.get(name), *_hdr_parameters(first, encoder)]))
        if first.interlaced_frame:
            options["flags"] = "+ildct+ilme" if encoder == "libx264" else "+ildct"
        return cls(encoder, options, encoded, _nearest(PLANAR, first.format.name))

    def to_planes(self, frame: av.VideoFrame, size: tuple[int, int]) -> av.VideoFrame:
        """Nearly always the frame itself. If the size changes midway, frames are scaled back, as players do."""
        if _has_alpha(frame.format) and not _has_alpha(av.VideoFormat(self.encoded_format)) and not _is_opaque(frame):
            raise PartPaintError(f"{self.encoder} would lose the video's transparency: use --codec prores or ffv1")
        return _converted(self._before, frame, self.painted_format, size)

    def for_encoder(self, frame: av.VideoFrame, hole: np.ndarray | None = None) -> av.VideoFrame:
        """Only after painting: resampling the colour before it would smear what is to be removed out of the hole."""
        if self.encoder == "gif":
            return _indexed(_converted(self._after, frame, "rgba", (frame.height, frame.width)), hole)
        narrow = self.encoder.startswith("prores") and frame.color_range == ColorRange.JPEG  # it has no full range
        return _converted(self._after, frame, self.encoded_format, (frame.height, frame.width), narrow)


def _converted(
    reformatter: VideoReformatter, frame: av.VideoFrame, name: str, size: tuple[int, int], narrow: bool = False
) -> av.VideoFrame:
    if (frame.format.name, frame.height, frame.width) == (name, *size) and not narrow:
        return frame
    is_rgb, to_rgb = frame.format.is_rgb or frame.format.has_palette, av.VideoFormat(name).is_rgb
    return reformatter.reformat(
        frame, size[1], size[0], name, interpolation="BICUBIC", src_color_range=frame.color_range,
        dst_colorspace=Colorspace.ITU709 if is_rgb and not to_rgb else None,
        dst_color_range="JPEG" if to_rgb else "MPEG" if is_rgb or narrow else frame.color_range,
    )  # fmt: skip


def _indexed(frame: av.VideoFrame, hole: np.ndarray | None) -> av.VideoFrame:
    """With a palette of its own, in which the colours outside the hole come first."""
    pixels = frame.to_ndarray()
    indices, colours = palette.indexed(pixels, () if hole is None else np.unique(palette.packed(pixels)[hole == 0]))
    argb = np.zeros((palette.SIZE, 4), np.uint8)  # a spare entry is clear, which lets the encoder skip what is still
    argb[: len(colours)] = np.roll(colours, 1, axis=1)
    result = av.VideoFrame.from_ndarray((indices, argb), "pal8")
    result.pts, result.time_base, result.duration = frame.pts, frame.time_base, frame.duration
    return result


def _encoder_like(source: av.VideoStream, container: OutputContainer) -> str:
    name = source.cctx.codec.canonical_name
    # Few players take FFV1 from anything but Matroska.
    stays_lossless = (name == "rawvideo" or not source.cctx.codec.lossy) and container.format.name == "matroska"
    choices = ("ffv1" if stays_lossless else ENCODERS.get(name), "libx264", "libvpx-vp9", "gif")
    held = [encoder for encoder in choices if encoder and holds(container, encoder)]
    return next((encoder for encoder in held if _keeps_shape(source, container, encoder)), held[0])


def _keeps_shape(source: av.VideoStream, container: OutputContainer, encoder: str) -> bool:
    """PyAV cannot set Matroska's own field for the shape of a pixel, so there the codec must carry it."""
    is_square = abs(float(source.sample_aspect_ratio or 1) - 1) < 0.01
    return is_square or container.format.name in ("mp4", "mov") or encoder in ("libx264", "libx265")


def _nearest(formats: list[str], given: str) -> str:
    if given in formats:
        return given
    layout = av.VideoFormat(given)
    best = find_best_pix_fmt_of_list(formats, given, _has_alpha(layout))[0]
    return best.name if best else formats[0]


def _has_alpha(layout: av.VideoFormat) -> bool:
    return layout.has_palette or any(component.is_alpha for component in layout.components)


def _is_opaque(frame: av.VideoFrame) -> bool:
    return bool(frame.to_ndarray(format="rgba")[..., 3].min() == 255)


def _hdr_parameters(frame: av.VideoFrame, encoder: str) -> list[str]:
    """HDR10's mastering display and light levels, which the encoders take only as text."""
    parameters, is_x264 = [], encoder == "libx264"
    if (display := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is not None:
        *halves, has_primaries, has_luminance = struct.unpack_from("22i", bytes(display))
        if has_primaries and has_luminance:
            units = [50000] * 8 + [10000] * 2
            v = [round(unit * top / bottom) for unit, top, bottom in zip(units, halves[::2], halves[1::2], strict=True)]
            text = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})".format(*v)
            parameters.append(f"{'mastering' if is_x264 else 'master'}-display={text}")
    if (levels := frame.side_data.get("CONTENT_LIGHT_LEVEL")) is not None:
        parameters.append(
            ("cll={},{}" if is_x264 else "max-cll={},{}").format(*struct.unpack_from("2I", bytes(levels)))
        )
    return parameters
