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

SHORTFALL = 0.5  # seconds by which the packets may end before the header says


class VideoFile:
    """Reads the packets through once at the start, so that a file that will fail does so before any painting.

    With `salvage`, what cannot be read is passed over.
    """

    def __init__(self, path: Path, max_megapixels: float, salvage: bool = False) -> None:
        self.path, self.salvage = path, salvage
        with self.opened() as file:
            video = self.video_in(file)
            check_size(str(path), video.height, video.width, max_megapixels)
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
            file = av.open(f"file:{self.path}", "r", metadata_errors="replace")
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
        if video.codec_context is None:
            raise PartPaintError(f"cannot read {self.path}: there is no decoder for its video")
        return video

    def frames(self, file: InputContainer) -> Iterator[av.VideoFrame]:
        return (item for item in self.contents(file) if isinstance(item, av.VideoFrame))

    def contents(self, file: InputContainer) -> Iterator[av.VideoFrame | av.Packet]:
        """Frames with rising timestamps, among the packets of the other streams."""
        video, due, last = self.video_in(file), 0, None
        video.thread_type = "AUTO"
        usual = max(1, round(1 / ((video.guessed_rate or 25) * (video.time_base or 1))))
        for packet in self._packets(file):
            if packet.stream is not video:
                yield packet
                continue
            try:
                frames = video.decode(packet)
            except av.FFmpegError as error:
                # A recording of a broadcast starts between key frames, and no player shows that part.
                if last is not None:
                    self._damaged(f"it is damaged near {float(due * (video.time_base or 0)):.1f} s", error)
                continue
            for frame in frames:
                stamp = frame.best_effort_timestamp
                last = frame.pts = due if stamp is None or (last is not None and stamp <= last) else stamp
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
        video, count, end = self.video_in(file), 0, 0.0
        index, cut_short = video.index_entries, False
        if "mp4" in file.format.name and len(index):
            cut_short = index[len(index) - 1].pos + index[len(index) - 1].size > self.path.stat().st_size
        for packet in self._packets(file):
            count += packet.stream is video and packet.size > 0 and not packet.is_discard
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        # Other containers have no length of their own: FFmpeg works one out from what is there.
        if "matroska" in file.format.name and file.duration:
            cut_short = end < file.duration / av.time_base - SHORTFALL
        elif file.format.name == "avi":
            cut_short = end < video.frames * (video.time_base or 0) - SHORTFALL
        if cut_short:
            self._damaged(f"it is cut short after {count} frames")
        return count

    def _damaged(self, reason: str, cause: Exception | None = None) -> None:
        if not self.salvage:
            raise PartPaintError(f"cannot read {self.path}: {reason}. --salvage paints what can be read") from cause
