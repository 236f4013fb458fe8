"""Opens a video file, checks that it is whole, and decodes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from partpaint.errors import PartPaintError, one_line
from partpaint.pictures.limit import check_size
from partpaint.video.files.geometry import Geometry

MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own pass over transparency


class VideoFile:
    """Reads the packets through once at the start, so that a file that will fail does so before any painting.

    With `salvage`, what cannot be read is passed over.
    """

    def __init__(self, path: Path, max_megapixels: float, salvage: bool = False) -> None:
        self.path, self.salvage = path, salvage
        with self.opened() as file:
            video = self.video_in(file)
            check_size(str(path), video.cctx.height, video.cctx.width, max_megapixels)
            self.length = self._count_packets(file)  # nearly always the number of frames
        with self.opened() as file:
            first = next(self.frames(file), None)
            if first is None:
                raise PartPaintError(f"cannot read {path}: none of its frames can be decoded")
            self.first, self.geometry = first, Geometry.of(first, self.video_in(file).sample_aspect_ratio)

    @contextmanager
    def opened(self) -> Iterator[InputContainer]:
        if self.path.exists() and not self.path.is_file():
            raise PartPaintError(f"cannot read {self.path}: it is not a regular file")
        try:
            # Named as a file, or FFmpeg would take what comes before a colon for a protocol.
            file = av.open(f"file:{self.path}", "r")
        except (av.FFmpegError, ValueError) as error:
            reason = one_line(error) if isinstance(error, OSError) else "it is damaged, unfinished or not a video"
            raise PartPaintError(f"cannot read {self.path}: {reason}") from error
        with file:
            yield file

    def video_in(self, file: InputContainer) -> av.VideoStream:
        videos = [stream for stream in file.streams.video if Disposition.attached_pic not in stream.disposition]
        if not videos:
            raise PartPaintError(f"there is no video in {self.path}")
        best = file.streams.best("video")
        video = next((stream for stream in videos if stream is best), videos[0])
        if video.cctx is None:
            raise PartPaintError(f"cannot read {self.path}: there is no decoder for its video")
        return video

    def frames(self, file: InputContainer) -> Iterator[av.VideoFrame]:
        return (item for item in self.contents(file) if isinstance(item, av.VideoFrame))

    def contents(self, file: InputContainer) -> Iterator[av.VideoFrame | av.Packet]:
        """Frames with rising timestamps, among the packets of the other streams."""
        video, due, last = self.video_in(file), 0, None
        decoder = _decoder_for(video)
        usual = max(1, round(1 / ((video.guessed_rate or 25) * (video.time_base or 1))))
        for packet in self._packets(file):
            if packet.stream is not video:
                yield packet
                continue
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError as error:
                # A recording of a broadcast starts between key frames, and no player shows that part.
                if last is not None:
                    self._damaged(f"it is damaged near {float(due * (video.time_base or 0)):.1f} s", error)
                continue
            for frame in frames:
                stamp = frame.best_effort_timestamp
                if last is not None and stamp is not None and stamp <= last:
                    # A repeated stamp is nudged. After a clock that starts again, the frames go on at their pace.
                    stamp = last + 1 if last - stamp < usual else due
                last = frame.pts = due if stamp is None else stamp
                frame.time_base, frame.duration = video.time_base, frame.duration or usual
                due = last + frame.duration
                yield frame

    def _packets(self, file: InputContainer) -> Iterator[av.Packet]:
        try:
            yield from file.demux()
        except av.FFmpegError as error:
            self._damaged(f"it is damaged ({one_line(error)})", error)
            flush: av.Packet = av.Packet()
            flush.stream = self.video_in(file)
            yield flush

    def _count_packets(self, file: InputContainer) -> int:
        video = self.video_in(file)
        count = sum(
            packet.stream is video and packet.size > 0 and not packet.is_discard for packet in self._packets(file)
        )
        # A pattern such as frames/%05d.png names no one file.
        if self.path.exists() and _promised_bytes(file, self.path) > self.path.stat().st_size:
            self._damaged(f"it is cut short after {count} frames")
        return count

    def _damaged(self, reason: str, cause: Exception | None = None) -> None:
        if not self.salvage:
            raise PartPaintError(f"cannot read {self.path}: {reason}. --salvage paints what can be read") from cause


def _decoder_for(video: av.VideoStream) -> av.VideoCodecContext:
    decoder, tags = video.cctx, {name.lower(): value for name, value in video.metadata.items()}
    if tags.get("alpha_mode") == "1" and (name := ALPHA_DECODERS.get(video.cctx.codec.canonical_name)):
        decoder = av.Codec(name, "r").create("video")
    decoder.thread_type = "AUTO"
    return decoder


def _promised_bytes(file: InputContainer, path: Path) -> int:
    """How long the file's headers say that it is. FFmpeg takes an early end for an ordinary one."""
    if "mp4" in file.format.name:
        entries = [index[len(index) - 1] for stream in file.streams if len(index := stream.index_entries)]
        return max((entry.pos + entry.size for entry in entries), default=0)
    with path.open("rb") as raw:
        head, end = raw.read(256), 0
        if "matroska" in file.format.name and (rest := head.partition(MATROSKA_SEGMENT)[2]):
            width = 9 - rest[0].bit_length()
            unknown = 2 ** (7 * width) - 1  # as a live recording leaves it
            size = int.from_bytes(rest[:width], "big") & unknown
            return 0 if size == unknown else len(head) - len(rest) + width + size
        while head.startswith(b"RIFF") and head[4:8] != b"\xff" * 4:  # a long AVI has several
            end = raw.seek(end + 8 + int.from_bytes(head[4:8], "little"))
            head = raw.read(8)
        return end
