"""Steadiness, sharpness, speed and memory on clips whose motion is known: `python -m partpaint_bench.video`."""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import click
import cv2
import numpy as np
import psutil
import skimage.data

from partpaint import Painter, VideoStream
from partpaint.files.reading import read_picture
from partpaint_bench.detail import disc, fine_detail


@dataclass(frozen=True)
class Clip:
    """A camera with sensor noise that looks at a photo. It films `side` pixels less on the left and right."""

    scene: np.ndarray
    size: tuple[int, int]
    length: int
    pan: tuple[float, float] = (0, 0)  # pixels a frame
    dimming: float = 0  # the share of the light that goes in the course of the clip
    side: int = 0
    noise: float = 2  # its deviation, in levels

    @property
    def hole(self) -> np.ndarray:
        if not self.side:
            return disc(*self.size, 0.05)
        hole = np.ones(self.size, bool)
        hole[:, self.side : -self.side] = False
        return hole

    def truth(self, index: int) -> np.ndarray:
        x, y = (step * index for step in self.pan)
        light = 1 - self.dimming * index / self.length
        return np.asarray(_shifted(self.scene, x, y, self.size) * np.float32(light))

    def frames(self) -> Iterator[np.ndarray]:
        random = np.random.default_rng(0)
        for index in range(self.length):
            noisy = self.truth(index) + self.noise * random.standard_normal((*self.size, 3), np.float32)
            yield noisy.round().clip(0, 255).astype(np.uint8)

    def painted_by(self, painter: Painter | VideoStream) -> list[np.ndarray]:
        if self.side:
            return [painter.outpaint(frame[:, self.side : -self.side], self.side, self.side) for frame in self.frames()]
        return [painter.inpaint(frame, self.hole) for frame in self.frames()]


class Scores(NamedTuple):
    change: float  # from frame to frame after following the motion: inside the fill, over that around it
    detail: float  # the fill's fine detail, in levels
    error: float  # from what the hole hides, in levels
    light: float  # the last fill's brightness over the first's, relative to the same ratio in what the hole hides


def score(clip: Clip, painted: list[np.ndarray]) -> Scores:
    hole, margin = clip.hole, 5 + int(max(map(abs, clip.pan)))
    around = (cv2.dilate(hole.view(np.uint8), np.ones((65, 65), np.uint8)) > 0) & ~hole
    frames, changes = [frame.astype(np.float32) for frame in painted], np.zeros(clip.size)
    for before, after in itertools.pairwise(frames):
        changes += np.abs(after - _shifted(before, *clip.pan, clip.size)).mean(2)
    inside, outside = (
        changes[margin:-margin, margin:-margin][m[margin:-margin, margin:-margin]] for m in (hole, around)
    )
    return Scores(
        inside.mean() / outside.mean(),
        float(np.mean([fine_detail(frame, hole) for frame in frames])),
        float(np.mean([np.abs(frame - clip.truth(index))[hole].mean() for index, frame in enumerate(frames)])),
        frames[-1][hole].mean()
        / frames[0][hole].mean()
        * clip.truth(0)[hole].mean()
        / clip.truth(clip.length - 1)[hole].mean(),
    )


def _shifted(picture: np.ndarray, x: float, y: float, size: tuple[int, int]) -> np.ndarray:
    flags = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, np.array([[1.0, 0, x], [0, 1, y]]), size[::-1], None, flags, cv2.BORDER_REFLECT)


def write_clip(path: Path, frames: Iterable[np.ndarray]) -> None:
    import av

    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "veryfast", "crf": "20"})
        for index, frame in enumerate(frames):
            if not index:
                stream.cctx.height, stream.cctx.width = frame.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        file.mux(stream.encode())


def run_command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of `partpaint video`."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "partpaint", "video", *map(str, arguments)])
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak / 1e6


def _scene(photo: Path | None, width: int) -> np.ndarray:
    picture = read_picture(photo).pixels if photo else skimage.data.coffee()
    scale = width / picture.shape[1]
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _photo(command: Callable[..., None]) -> Any:
    kind = click.Path(exists=True, dir_okay=False, path_type=Path)
    return main.command()(click.option("--photo", type=kind, help="The scene.  [default: a cup of coffee]")(command))


@click.group()
def main() -> None:
    """Measure the painting of video."""


@_photo
@click.option("--frames", default=48)
def steadiness(photo: Path | None, frames: int) -> None:
    """Compare a stream with frames that are painted independently, at 384x256."""
    painter, scene, size = Painter(), _scene(photo, 600), (256, 384)
    clips = {
        "still": Clip(scene, size, frames),
        "panning": Clip(scene, size, frames, (2.3, 0.6)),
        "dimming": Clip(scene, size, frames, dimming=0.4),
        "still, sides": Clip(scene, size, frames, side=96),
        "panning, sides": Clip(scene, size, frames, (2.3, 0.6), side=96),
    }
    click.echo(f"{'':28}{''.join(f'{name:>8}' for name in (*Scores._fields, 'painted'))}")
    for name, clip in clips.items():
        stream = VideoStream(painter)
        for kind, scores, count in (
            ("stream", score(clip, clip.painted_by(stream)), stream.painted_frames),
            ("independent", score(clip, clip.painted_by(painter)), frames),
        ):
            click.echo(f"{name:16}{kind:12}{''.join(f'{value:8.2f}' for value in scores)}{count:8}")


@_photo
@click.option("--frames", default=120)
@click.option("--height", default=1080)
@click.option("--backend", default="auto")
def speed(photo: Path | None, frames: int, height: int, backend: str) -> None:
    """Frames a second in Python, and from H.264 to H.264 with the command's start included."""
    size = (height, height * 16 // 9 // 2 * 2)
    painter, scene, pan = Painter(backend=backend), _scene(photo, size[1] * 3 // 2), (height / 250, height / 1000)
    side = (size[1] - height * 9 // 16) // 4 * 2
    clips = {
        "still": Clip(scene, size, frames),
        "panning": Clip(scene, size, frames, pan),
        "still, sides": Clip(scene, size, frames, side=side),
        "panning, sides": Clip(scene, size, frames, pan, side=side),
    }
    click.echo(f"{f'{size[1]}x{size[0]}, {painter.backend}':20}{'independent':>12}{'stream':>12}{'command':>12}")
    for name, clip in clips.items():
        filmed = [np.ascontiguousarray(frame[:, clip.side : size[1] - clip.side]) for frame in clip.frames()]
        hole, rates = clip.hole, []
        for subject, given in ((painter, filmed[:3]), (VideoStream(painter), filmed)):
            start = time.perf_counter()
            for frame in given:
                last = subject.outpaint(frame, side, side) if clip.side else subject.inpaint(frame, hole)
            rates.append(len(given) / (time.perf_counter() - start))
            if not np.array_equal(last[~hole], frame.reshape(-1, 3) if clip.side else frame[~hole]):
                raise click.ClickException(f"in the {name} clip, the wrong pixels were painted")
        with tempfile.TemporaryDirectory() as folder:
            source, mask, output = (Path(folder, file) for file in ("in.mp4", "mask.png", "out.mp4"))
            write_clip(source, filmed)
            cv2.imwrite(str(mask), hole * np.uint8(255))
            job = ("--aspect", "16:9") if clip.side else ("--mask", mask)
            rates.append(frames / run_command(source, "-o", output, *job, "--backend", backend)[0])
        click.echo(f"{name:20}{''.join(f'{rate:12.1f}' for rate in rates)}")


@_photo
@click.option("--frames", default=150)
def memory(photo: Path | None, frames: int) -> None:
    """The command's peak memory on a 640x360 pan, and on one ten times as long."""
    there = list(Clip(_scene(photo, 960), (360, 640), 75, (2.3, 0.6)).frames())
    there_and_back = there + there[::-1]
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.mp4"), Path(folder, "out.mp4")
        for length in (frames, 10 * frames):
            write_clip(source, (there_and_back[index % len(there_and_back)] for index in range(length)))
            click.echo(f"{length:6} frames {run_command(source, '-o', output, '--box', '260,140,120,80')[1]:6.0f} MB")


if __name__ == "__main__":
    main()
