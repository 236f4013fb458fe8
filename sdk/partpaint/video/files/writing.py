"""Writes the painted frames among the input's other tracks, with its timing and tags."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.format import Flags
from av.stream import AttachmentStream, Stream
from av.video.frame import PictureType
from PIL import GifImagePlugin

from partpaint.errors import PartPaintError, one_line
from partpaint.files.atomic import replacing
from partpaint.files.metadata.values import is_harmless
from partpaint.video.files.encoding import Encoding, container_for, holds
from partpaint.video.files.geometry import Geometry

log = logging.getLogger("partpaint")

COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
# They describe the old file's bytes.
STALE_TAGS = (
    "encoder",
    "major_brand",
    "minor_version",
    "alpha_mode",
    "compatible_brands",
    "duration",
    "bps",
    "number_of_",
    "_stat",
)
NEEDED_TAGS = ("language", "filename", "mimetype")  # by which a player chooses tracks and finds fonts
FONT_STARTS = (b"\0\1\0\0", b"OTTO", b"true", b"ttcf", b"wOFF", b"wOF2")
PRIMING = 0.05  # seconds of audio before the start that a decoder may need
AUDIO_BITS = 128_000  # a second, for each channel that is encoded again


@contextmanager
def created(path: Path, source: InputContainer, strip_metadata: bool) -> Iterator[OutputContainer]:
    """The file appears only when the block has succeeded."""
    kind = container_for(path)
    # Phones store place and model under names of their own, which MP4 takes only in its other kind of table.
    flags = "+faststart" + "+use_metadata_tags" * any(name.startswith("com.") for name in source.metadata)
    options = {"movflags": flags} if kind in ("mp4", "mov") else {}
    if kind == "gif" and source.format.name == "gif":
        with GifImagePlugin.GifImageFile(source.name.removeprefix("file:")) as gif:
            options["loop"] = str(gif.info.get("loop", -1))  # FFmpeg does not report it
    with replacing(path) as partial:
        # By name, since moving the index to the front opens the file a second time.
        file = av.open(f"file:{partial.name}", "w", kind, container_options=options)
        try:
            if not strip_metadata:
                file.metadata.update(_lasting(source.metadata))
                file.set_chapters([each | {"metadata": _lasting(each["metadata"])} for each in source.chapters()])
            yield file
            file.close()
        except av.FFmpegError as error:
            raise PartPaintError(f"cannot write {path}: {one_line(error)}") from error
        finally:
            with suppress(av.FFmpegError):
                file.close()


class Tracks:
    """Only one video, sound, subtitles and fonts are kept. Anything else could show what was painted out."""

    def __init__(
        self, file: OutputContainer, source: av.VideoStream, first: av.VideoFrame, size: tuple[int, int],
        geometry: Geometry, encoding: Encoding, subtitles: bool, strip_metadata: bool,
    ) -> None:  # fmt: skip
        self.file, self.source = file, source
        self._tracks: dict[int, Stream] = {}
        self._converted: set[int] = set()
        self._last_times: dict[int, int] = {}
        origin = source.container
        assert isinstance(origin, InputContainer)
        # A broadcast's clock starts anywhere. Any other file's start is meant.
        is_broadcast = Flags.ts_discont in Flags(origin.format.flags)
        self._start = Fraction(origin.start_time or 0, av.time_base) if is_broadcast else Fraction(0)
        for stream in origin.streams:
            track: Stream
            if stream is source:
                track = self.video = self._add_video(first, size, geometry, encoding)
            elif file.format.name == "gif":
                log.warning("a GIF holds only pictures, so track %d (%s) is left out", stream.index, stream.type)
                continue
            elif isinstance(stream, av.AudioStream):
                track = self._add_audio(stream)
            elif subtitles and (stream.type == "subtitle" or (file.format.name == "matroska" and _is_font(stream))):
                track = self._add_subtitles(stream)
            else:
                log.info("leaving out track %d (%s)", stream.index, stream.type)
                continue
            tags = _lasting(stream.metadata)
            track.metadata.clear()
            track.metadata.update(
                {name: tags[name] for name in tags if name.lower() in NEEDED_TAGS or not strip_metadata}
            )
            track.disposition = stream.disposition
            self._tracks[stream.index] = track
        try:
            self.video.cctx.open()
        except av.FFmpegError as error:
            raise PartPaintError(
                f"{encoding.encoder} cannot encode {size[1]}x{size[0]} {encoding.encoded_format} here "
                f"({one_line(error)}): choose another --codec or --crf"
            ) from error
        file.start_encoding()

    def write_frame(self, frame: av.VideoFrame) -> None:
        frame.pts, frame.pict_type = self._shifted(frame.pts, frame.time_base), PictureType.NONE
        duration = (frame.duration or 0) * (frame.time_base or 0)
        for packet in self.video.encode(frame):
            if self.file.format.name == "gif":  # or the pause on its last frame would be lost
                packet.duration = round(duration / packet.time_base)
            self.file.mux(packet)

    def write_packet(self, packet: av.Packet) -> None:
        if packet.stream is None or not packet.size or (index := packet.stream.index) not in self._tracks:
            return
        track = self._tracks[index]
        packet.pts, packet.dts = (self._shifted(stamp, packet.time_base) for stamp in (packet.pts, packet.dts))
        has_edit_lists = self.file.format.name in ("mp4", "mov")
        if packet.is_discard and not has_edit_lists and (packet.pts or 0) * packet.time_base < -PRIMING:
            return  # it was trimmed off, and would be heard again
        if index in self._converted:
            return self._convert(packet.stream, track, packet)
        # Muxers refuse a packet that has no time or is not after the last, and old files have some.
        stamp, last = packet.pts if packet.dts is None else packet.dts, self._last_times.get(index)
        tick = math.ceil((track.time_base or 1) / packet.time_base)
        if stamp is None or (last is not None and stamp < last + tick and track.type == "audio"):
            stamp = packet.pts = packet.dts = 0 if last is None else last + max(tick, packet.duration or 0)
        self._last_times[index], packet.stream = stamp, track
        self.file.mux(packet)

    def finish(self) -> None:
        self.file.mux(self.video.encode())
        for index in self._converted:
            track = self._tracks[index]
            assert isinstance(track, av.AudioStream)
            self._convert(self.source.container.streams[index], track, None)
            self.file.mux(track.encode())

    def _add_video(
        self, first: av.VideoFrame, size: tuple[int, int], geometry: Geometry, encoding: Encoding
    ) -> av.VideoStream:
        source = self.source
        video = self.file.add_stream(
            encoding.encoder, source.guessed_rate, encoding.options, time_base=source.time_base,
            height=size[0], width=size[1], pix_fmt=encoding.encoded_format, thread_type="AUTO",
            field_order=source.cctx.field_order, **{tag: getattr(first, tag) for tag in COLOUR_TAGS},
        )  # fmt: skip
        assert isinstance(video, av.VideoStream)
        video.cctx.sample_aspect_ratio = geometry.pixel_shape
        video.set_display_matrix(geometry.matrix)
        if encoding.encoder == "libx265" and self.file.format.name != "matroska":
            video.cctx.codec_tag = "hvc1"  # the only one that Apple's players take
        return video

    def _add_audio(self, stream: av.AudioStream) -> Stream:
        if (sound := stream.cctx) is None:
            raise PartPaintError(f"audio track {stream.index} is of an unknown kind, and cannot be copied")
        if holds(self.file, sound.codec.name):
            return self.file.add_stream_from_template(stream)
        choices = ("aac", "libopus") if sound.codec.lossy else ("flac", "alac", "libopus")
        encoder = av.Codec(next(name for name in choices if holds(self.file, name)), "w")
        names = self.file.format.name, sound.codec.canonical_name, encoder.canonical_name
        log.warning("%s does not take %s audio, so it is converted to %s", *names)
        rate = sound.rate if sound.rate in (encoder.audio_rates or [sound.rate]) else 48000
        formats = encoder.audio_formats or []
        samples = next((each for each in formats if sound.format and each.bytes >= sound.format.bytes), formats[-1])
        self._converted.add(stream.index)
        return self.file.add_stream(
            encoder.name, rate, format=samples, layout=f"{sound.channels}c", bit_rate=AUDIO_BITS * sound.channels
        )

    def _add_subtitles(self, stream: Stream) -> Stream:
        name = stream.cctx.codec.name if stream.cctx else "these"
        if stream.type == "subtitle" and not holds(self.file, name):
            raise PartPaintError(
                f"{self.file.format.name} cannot hold {name} subtitles: end the output's name in "
                f"{'.mp4' if name == 'mov_text' else '.mkv'}, or leave them out with --no-subtitles"
            )
        return self.file.add_stream_from_template(stream)

    def _convert(self, stream: Stream, track: Stream, packet: av.Packet | None) -> None:
        assert isinstance(stream, av.AudioStream) and isinstance(track, av.AudioStream)
        with suppress(av.InvalidDataError):  # a player skips such a packet too
            for sound in stream.decode(packet):
                self.file.mux(track.encode(sound))

    def _shifted(self, stamp: int | None, time_base: av.AVRational) -> int | None:
        return None if stamp is None else stamp - round(self._start / (time_base or 1))


def _is_font(stream: Stream) -> bool:
    """By its bytes, since fonts are often attached with no proper type."""
    return isinstance(stream, AttachmentStream) and stream.data.startswith(FONT_STARTS)


def _lasting(tags: dict[str, str]) -> dict[str, str]:
    return {
        name: value for name, value in tags.items() if not name.lower().startswith(STALE_TAGS) and is_harmless(value)
    }
