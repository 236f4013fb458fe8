"""The command, on files that PyAV writes and reads back."""

import base64
import signal
import struct
import subprocess
import sys
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import Interpolation
from PIL import Image, ImageSequence

from partpaint_bench.video import Clip, run_command, write_clip
from support.commands import refusal, succeed

HEIGHT, WIDTH = 64, 96
BOX, INSIDE = ("--box", "33,21,17,15"), np.s_[21:36, 33:50]
# Keeps flat colours flat, and avoids the fast path that darkens by two levels.
EXACT = Interpolation.POINT | Interpolation.ACCURATE_RND | Interpolation.BITEXACT | Interpolation.FULL_CHR_H_INT
LOSSLESS = ("--codec", "ffv1")


@pytest.fixture(autouse=True)
def _in_own_folder_with_one_painter(tmp_path, monkeypatch, painter):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("partpaint.Painter", lambda *given, **named: painter, raising=False)


def flat(colour=(60, 140, 90), count=4, size=(HEIGHT, WIDTH), spot=INSIDE):
    """With a spot of magenta to remove."""
    frame = np.full((*size, len(colour)), colour, np.uint8)
    frame[spot] = (255, 0, 255, 255)[: len(colour)]
    return [frame] * count


def make(name, frames, codec="libx264", pix_fmt="yuv420p", times=None, audio=(), prepare=None, options=None, **tags):
    with av.open(f"file:{name}", "w", container_options=options) as file:
        video = file.add_stream(
            codec, 25, pix_fmt=pix_fmt, time_base=Fraction(1, 25 if times is None else 1000), **tags
        )
        video.cctx.height, video.cctx.width = frames[0].shape[:2]
        sounds = [file.add_stream(each, 48000, layout="stereo") for each in audio]
        if prepare:
            prepare(file, video)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgba" if pixels.shape[2] == 4 else "rgb24")
            matrix = {1: "itu709", 9: "bt2020"}.get(tags.get("colorspace"))
            frame = frame.reformat(
                format=pix_fmt, dst_colorspace=matrix, dst_color_range=tags.get("color_range"), interpolation=EXACT
            )
            frame.pts = index if times is None else times[index]
            file.mux(video.encode(frame))
        file.mux(video.encode())
        for number, sound in enumerate(sounds, 1):
            wave = (8000 * np.sin(np.arange(1920 * len(frames)) * number / 20)).astype(np.int16).repeat(2)
            frame = av.AudioFrame.from_ndarray(wave[None], "s16", "stereo")
            frame.sample_rate, frame.pts = 48000, 0
            file.mux([*sound.encode(frame), *sound.encode()])
    return name


def frames_of(name):
    with av.open(f"file:{name}") as file:
        return list(file.decode(video=0))


def pixels_of(name):
    return np.stack([frame.to_ndarray(format="rgb24", interpolation=EXACT) for frame in frames_of(name)]).astype(int)


def planes_of(frame):
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [np.frombuffer(p, dtype).reshape(p.height, -1)[:, : p.width].astype(int) for p in frame.planes]


def packets_of(name, kind):
    with av.open(name) as file:
        found = [
            (p.stream.index, p.pts * p.time_base, bytes(p)) for p in file.demux() if p.size and p.stream.type == kind
        ]
    return sorted(found)


def samples_of(name):
    with av.open(name) as file:
        resampler = av.AudioResampler("s16p", "stereo", 48000)
        return np.hstack([out.to_ndarray() for frame in file.decode(audio=0) for out in resampler.resample(frame)])


def is_clean(name):
    pixels = pixels_of(name)
    return np.abs(pixels - pixels[:, :1, :1]).max() < 12


@pytest.mark.parametrize(
    ("pix_fmt", "size", "tags"),
    [
        ("yuv420p", (64, 96), {"colorspace": 1, "color_range": 1, "color_primaries": 1, "color_trc": 1}),
        ("yuv420p", (63, 95), {"colorspace": 6, "color_range": 2}),
        ("yuv420p10le", (64, 96), {"colorspace": 9, "color_range": 1, "color_primaries": 9, "color_trc": 18}),
        ("yuv422p", (64, 96), {}),
        ("yuv411p", (64, 96), {}),
        ("yuva444p12le", (64, 96), {}),
        ("gbrp10le", (64, 96), {}),
        ("gray", (64, 96), {}),
    ],
)
def test_samples_outside_the_hole_are_exact_and_the_fill_has_their_colour(pix_fmt, size, tags):
    frames = [frame.copy() for frame in flat((30, 200, 60), size=size)]
    for frame in frames:
        frame[:, 93:] = np.random.default_rng(0).integers(0, 256, frame[:, 93:].shape)
    succeed("video", make("in.mkv", frames, "ffv1", pix_fmt, **tags), "-o", "out.mkv", "--box", "21,13,34,31")
    for before, after in zip(frames_of("in.mkv"), frames_of("out.mkv"), strict=True):
        for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
            assert getattr(after, name) == getattr(before, name)
        assert after.format.name == pix_fmt
        for old, new in zip(planes_of(before), planes_of(after), strict=True):
            down, across = (round(whole / part) for whole, part in zip(size, old.shape, strict=True))
            hole = np.s_[13 // down : -(-44 // down), 21 // across : -(-55 // across)]
            assert np.abs(new[hole] - old[0, 0]).max() <= 2 ** (before.format.components[0].bits - 8)
            new[hole] = old[hole]
            np.testing.assert_array_equal(new, old)


def test_highlights_above_white_are_not_clipped_in_the_fill():
    with av.open("in.mkv", "w") as file:
        video = file.add_stream("ffv1", 25, width=WIDTH, height=HEIGHT, color_range=1)
        planes = np.vstack([np.full((64, 96), 250, np.uint8), np.full((32, 96), 128, np.uint8)])
        file.mux([*video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")), *video.encode()])
    succeed("video", "in.mkv", "-o", "out.mkv", *BOX)
    assert (planes_of(frames_of("out.mkv")[0])[0] == 250).all()


def test_hidden_samples_change_nothing_even_where_colour_is_shared(scene):
    for name, hidden in (("a", 0), ("b", 255)):
        with av.open(f"{name}.mkv", "w") as file:
            video = file.add_stream("ffv1", 25, width=WIDTH, height=HEIGHT)
            for pixels in Clip(scene, (HEIGHT, WIDTH), 5, (1.5, 0)).frames():
                planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
                planes[INSIDE] = planes[HEIGHT:].reshape(2, 32, 48)[:, 10:18, 16:25] = hidden
                file.mux(video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
            file.mux(video.encode())
        succeed("video", f"{name}.mkv", "-o", f"{name}-out.mkv", *BOX)
    np.testing.assert_array_equal(pixels_of("a-out.mkv"), pixels_of("b-out.mkv"))


@pytest.mark.parametrize("name", ["照片 é: 1.mp4", "in.mov", "in.mkv"])
def test_variable_timing_tracks_and_tags_come_out_unchanged(name):
    def prepare(file, video):
        file.metadata["title"], file.streams.audio[1].metadata["language"] = "Été", "fra"

    times = [500, 540, 553, 700, 733, 1200, 1240]
    source = make(name, flat(count=7), times=times, audio=["aac", "ac3"], prepare=prepare)
    output = f"out{name[-4:]}"
    succeed("video", source, "-o", output, *BOX, "--grow", 4)
    assert [frame.time for frame in frames_of(output)] == [frame.time for frame in frames_of(source)]
    assert packets_of(output, "audio") == packets_of(f"file:{source}", "audio")
    assert is_clean(output) and not is_clean(source)
    with av.open(output) as file:
        assert (file.metadata["title"], file.streams.audio[1].language) == ("Été", "fra")


def test_frames_that_an_edit_list_hides_stay_hidden():
    make("in.mp4", flat(count=8), times=range(-120, 200, 40), audio=["aac"])
    succeed("video", "in.mp4", "-o", "out.mp4", *BOX)
    assert [round(frame.time * 25) for frame in frames_of("out.mp4")] == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(samples_of("out.mp4"), samples_of("in.mp4"))


@pytest.mark.parametrize(
    ("source", "codec", "sound", "output", "expected"),
    [
        ("in.avi", "mpeg4", "pcm_s16le", "out.mp4", ("h264", "flac")),
        ("in.mkv", "libx264", "flac", "out.mov", ("h264", "alac")),
        ("in.mp4", "libx264", "aac", "out.webm", ("vp9", "opus")),
        ("in.webm", "libvpx-vp9", "libopus", "out.mov", ("h264", "aac")),
        ("in.ts", "mpeg2video", "mp2", "out.mkv", ("h264", "mp2")),
    ],
)
def test_other_containers_keep_every_frame_and_the_sound(source, codec, sound, output, expected):
    succeed("video", make(source, flat(count=6), codec, audio=[sound]), "-o", output, *BOX)
    with av.open(output) as file:
        assert tuple(stream.cctx.codec.canonical_name for stream in file.streams) == expected
    times = [frame.time for frame in frames_of(output)]
    assert times[0] < 0.05 and np.diff(times) == pytest.approx([0.04] * 5, abs=0.002)
    before, after = samples_of(source), samples_of(output)
    if expected[1] in ("flac", "alac"):
        np.testing.assert_array_equal(after, before)
    assert abs(after.shape[1] - before.shape[1]) <= 2048 and after.std() == pytest.approx(before.std(), rel=0.1)


def test_joined_recordings_whose_clock_and_size_change(tmp_path, caplog):
    make("a.ts", flat(count=6), audio=["aac"])
    make("b.ts", flat(count=6, size=(32, 48), spot=np.s_[:0]), audio=["aac"])
    (tmp_path / "in.ts").write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    succeed("video", "in.ts", "-o", "out.mp4", *BOX, "--grow", 4)
    assert np.diff([frame.time for frame in frames_of("out.mp4")]) == pytest.approx([0.04] * 11)
    assert is_clean("out.mp4") and len(packets_of("out.mp4", "audio")) == len(packets_of("in.ts", "audio"))
    assert caplog.text.count("changes from 96x64 to 48x32") == 1


def test_only_fonts_and_words_come_along_and_stripping_leaves_no_words(tmp_path):
    cover, font = b"RIFF" + np.random.default_rng(0).bytes(600), b"OTTO" + bytes(50)

    def prepare(file, video):
        file.add_attachment("cover.webp", "image/webp", cover)
        file.add_attachment("disguised.ttf", "font/ttf", cover)
        file.add_attachment("words.otf", "application/octet-stream", font)
        file.metadata.update(title="Harbour", poster=base64.b64encode(cover).decode())
        video.metadata.update(title="Quay", language="fra")

    make("in.mkv", flat(), prepare=prepare)
    for more in ((), ("--strip-metadata",)):
        succeed("video", "in.mkv", "-o", "out.mkv", *BOX, *more)
        written = (tmp_path / "out.mkv").read_bytes()
        assert cover not in written and base64.b64encode(cover) not in written and font in written
        assert (b"Harbour" in written, b"Quay" in written, b"fra" in written) == (not more, not more, True)


def test_a_360_tag_is_not_dropped_silently(tmp_path, caplog):
    def box(name, *parts):
        return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)

    data = bytearray((tmp_path / make("in.mp4", flat())).read_bytes())
    tag = box(b"sv3d", box(b"svhd", bytes(5)), box(b"proj", box(b"prhd", bytes(16)), box(b"equi", bytes(20))))
    at = data.rindex(b"moov") - 4
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(name, at) - 4
        struct.pack_into(">I", data, at, struct.unpack_from(">I", data, at)[0] + len(tag))
    at = data.index(b"avcC", at) - 4
    (tmp_path / "sphere.mp4").write_bytes(data[:at] + tag + data[at:])
    succeed("video", "in.mp4", "-o", "out.mp4", *BOX)
    assert not caplog.text
    succeed("video", "sphere.mp4", "-o", "out.mp4", *BOX)
    assert caplog.text.count("360°") == 1


def test_dolby_vision_is_not_dropped_silently(tmp_path, caplog):
    stream = (tmp_path / make("plain.hevc", flat(count=1), "libx265")).read_bytes()
    (tmp_path / "in.hevc").write_bytes(stream + b"\0\0\0\1\x7c\x01" + b"\x19" * 24 + b"\x80")  # its kind of unit, 62
    succeed("video", "in.hevc", "-o", "out.mp4", *BOX)
    assert "Dolby Vision" in caplog.text


def test_numbered_pictures_are_a_video(tmp_path):
    for number, frame in enumerate(flat(), 1):
        Image.fromarray(frame).save(f"{number:05}.png")
    succeed("video", "%05d.png", "-o", "out.mkv", *BOX)
    assert len(frames_of("out.mkv")) == 4 and is_clean("out.mkv")
    assert "cannot read none/%05d.png" in refusal("video", "none/%05d.png", "-o", "out.mkv", *BOX)


@pytest.mark.parametrize(("loop", "clear"), [({"loop": 3}, False), ({}, False), ({"loop": 0}, True)])
def test_a_gif_keeps_its_other_pixels_its_timing_and_its_loop(scene, loop, clear):
    frames = [np.array(Image.fromarray(scene[:HEIGHT, 4 * n :][:, :WIDTH]).convert("RGBA")) for n in range(3)]
    for number, frame in enumerate(frames):
        frame[INSIDE] = (255, 0, 255, 255)
        frame[:8, 8 * number : 8 * number + 8] *= not clear
    first, *rest = map(Image.fromarray, frames)
    first.save("in.gif", save_all=True, append_images=rest, duration=[50, 120, 700], disposal=2, **loop)
    succeed("video", "in.gif", "-o", "out.gif", *BOX)
    with Image.open("in.gif") as before, Image.open("out.gif") as after:
        assert after.info.get("loop") == loop.get("loop")
        for old, new in zip(ImageSequence.Iterator(before), ImageSequence.Iterator(after), strict=True):
            assert new.info["duration"] == old.info["duration"]
            old, new = (np.array(each.convert("RGBA"), int) for each in (old, new))
            assert np.abs(new[INSIDE] - (255, 0, 255, 255)).sum(2).min() > 100 and new[INSIDE][..., 3].all()
            new[INSIDE] = old[INSIDE]
            np.testing.assert_array_equal(new * new[..., 3:], old * old[..., 3:])


def test_one_label_of_a_map_is_painted_and_an_empty_mask_is_named(caplog):
    labels = np.zeros((HEIGHT, WIDTH), np.uint8)
    labels[18:40, 30:54], labels[:20, :20] = 2, 90
    Image.fromarray(labels).save("labels.png")
    command = ("video", make("in.mkv", flat(), "ffv1"), "-o", "out.mkv", "--mask", "labels.png", "--label")
    succeed(*command, 2)
    assert is_clean("out.mkv") and not caplog.text
    succeed(*command, 5)
    assert not is_clean("out.mkv") and "the mask labels.png is empty" in caplog.text


def test_subtitles_are_copied_or_else_named(tmp_path):
    (tmp_path / "words.srt").write_text("1\n00:00:00,020 --> 00:00:00,120\nhello\n")

    def prepare(file, video):
        with av.open("words.srt") as words:
            track, packet = file.add_stream_from_template(words.streams[0]), next(words.demux())
            packet.stream = track
            file.mux(packet)

    succeed("video", make("in.mkv", flat(), prepare=prepare), "-o", "out.mkv", *BOX)
    assert packets_of("out.mkv", "subtitle") == [(1, Fraction(1, 50), b"hello")]
    assert "--no-subtitles" in refusal("video", "in.mkv", "-o", "out.mp4", *BOX)
    succeed("video", "in.mkv", "-o", "out.mp4", *BOX, "--no-subtitles")


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_mask_refers_to_the_frame_as_it_is_shown(degrees, mirrored):
    spot = np.s_[8:20, 10:30]
    make("in.mp4", flat(spot=spot), prepare=lambda file, video: video.set_display_rotation(degrees, hflip=mirrored))
    stored = np.zeros((HEIGHT, WIDTH), bool)
    stored[spot] = True
    Image.fromarray(np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]).save("mask.png")
    succeed("video", "in.mp4", "-o", "out.mp4", "--mask", "mask.png", "--grow", 4)
    before, after = (frames_of(name)[0].side_data.get("DISPLAYMATRIX") for name in ("in.mp4", "out.mp4"))
    assert is_clean("out.mp4") and bytes(after or b"") == bytes(before or b"")


def test_upright_footage_is_widened_around_its_own_samples(scene):
    frames = list(Clip(scene, (36, 64), 3).frames())
    make("in.mp4", frames, prepare=lambda file, video: video.set_display_rotation(-90))
    succeed("video", "in.mp4", "-o", "out.mkv", "--aspect", "16:9", *LOSSLESS)
    for before, after in zip(frames_of("in.mp4"), frames_of("out.mkv"), strict=True):
        assert (after.height, after.width, after.rotation) == (114, 64, -90)
        for old, new, top in zip(planes_of(before), planes_of(after), (38, 19, 19), strict=True):
            np.testing.assert_array_equal(new[top : top + len(old)], old)
            assert np.abs(new[top - 1] - old[0]).mean() < 10


def test_pixels_that_are_not_square():
    make("in.mp4", flat(), sample_aspect_ratio=Fraction(3, 2))
    shown = np.zeros((HEIGHT, 144), bool)
    shown[17:40, 44:82] = True
    Image.fromarray(shown).save("mask.png")
    succeed("video", "in.mp4", "-o", "out.mkv", "--mask", "mask.png")
    succeed("video", "in.mp4", "-o", "wide.mp4", "--aspect", "3:1")
    assert is_clean("out.mkv")
    for name, aspect in (("out.mkv", Fraction(9, 4)), ("wide.mp4", 3)):
        with av.open(name) as file:
            assert file.streams.video[0].display_aspect_ratio == aspect
    assert "not square" in refusal("video", "in.mp4", "-o", "out.webm", *BOX)


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
@pytest.mark.parametrize("name", ["in.avi", "in.mkv"])
def test_tags_in_an_old_encoding_keep_their_bytes(name, output, tmp_path):
    def prepare(file, video):
        file.metadata["title"] = video.metadata["title"] = "Summer caf?"

    source = tmp_path / make(name, flat(), "mpeg4", prepare=prepare)
    source.write_bytes(source.read_bytes().replace(b"caf?", "café".encode("latin-1")))
    succeed("video", name, "-o", output, *BOX, "--grow", 8)
    assert "Summer café".encode("latin-1") in (tmp_path / output).read_bytes()


@pytest.mark.parametrize("codec", ["hevc", "h264"])
def test_hdr10_keeps_its_depth_and_its_mastering_data(codec):
    def prepare(file, video):
        display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
        video.cctx.options = {"x265-params": f"log-level=none:master-display={display}:max-cll=1000,400"}

    make("in.mov", flat(), "libx265", "yuv420p10le", prepare=prepare, colorspace=9, color_primaries=9, color_trc=16)
    succeed("video", "in.mov", "-o", "out.mov", *BOX, "--codec", codec)
    before, after = frames_of("in.mov")[0], frames_of("out.mov")[0]
    assert (after.format.name, after.colorspace, after.color_primaries, after.color_trc) == ("yuv420p10le", 9, 9, 16)
    for kind in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after.side_data[kind]) == bytes(before.side_data[kind])


@pytest.mark.parametrize(("size", "pix_fmt"), [((53, 71), "rgb24"), ((64, 96), "rgba"), ((64, 96), "rgb48be")])
def test_odd_sides_and_rgb_go_into_h264_with_no_trace_of_the_hole(size, pix_fmt):
    succeed("video", make("in.mov", flat(size=size), "png", pix_fmt), "-o", "out.mp4", *BOX)
    pixels = pixels_of("out.mp4")
    assert pixels.shape == (4, *size, 3) and np.abs(pixels - (60, 140, 90)).max() <= 4


@pytest.mark.parametrize("codec", ["h264", "hevc", "vp9", "av1", "prores", "ffv1"])
def test_full_range_keeps_its_colours_in_each_codec(codec):
    make("in.avi", flat((240, 220, 20)), "mjpeg", "yuvj420p", color_range=2)
    succeed("video", "in.avi", "-o", "out.mkv", *BOX, "--grow", 16, "--codec", codec)
    assert np.abs(pixels_of("out.mkv").mean((0, 1, 2)) - (240, 220, 20)).max() < 3


def test_crf_sets_the_quality_or_is_said_to_have_no_effect(scene, tmp_path, caplog):
    make("in.mkv", list(Clip(scene, (HEIGHT, WIDTH), 3).frames()), "ffv1")
    for crf in (5, 45):
        succeed("video", "in.mkv", "-o", f"{crf}.mp4", *BOX, "--crf", crf)
    assert (tmp_path / "5.mp4").stat().st_size > 2 * (tmp_path / "45.mp4").stat().st_size and not caplog.text
    succeed("video", "in.mkv", "-o", "out.mkv", *BOX, "--crf", 5)
    assert "no effect on ffv1" in caplog.text


def test_transparency_is_kept_or_else_named():
    succeed(
        "video", make("in.webm", flat((60, 140, 90, 100)), "libvpx-vp9", "yuva420p"), "-o", "out.mkv", *BOX, *LOSSLESS
    )
    assert np.abs(planes_of(frames_of("out.mkv")[-1])[3].mean() - 100) < 2
    assert "transparency" in refusal("video", "in.webm", "-o", "out.mp4", *BOX)


@pytest.fixture
def moving(tmp_path):
    """A spot that moves and is absent from two frames, with a folder of its masks."""
    spots = [np.s_[20:34, 4 + 6 * index : 18 + 6 * index] if index not in (3, 4) else np.s_[:0] for index in range(12)]
    frames = [flat(spot=spot)[0] for spot in spots]
    masks = [np.dstack([cv2.dilate(frame[..., 0] // 255 * 255, np.ones((9, 9)))] * 3) for frame in frames]
    (tmp_path / "masks").mkdir()
    (tmp_path / "masks" / "._1.png").write_bytes(b"not a picture")
    for number, mask in enumerate(masks, 1):
        Image.fromarray(mask).save(tmp_path / "masks" / f"frame{number}.png")
    make("in.mkv", frames, "ffv1")
    return masks


@pytest.mark.parametrize("mask", ["masks", "masks.mp4"])
def test_a_mask_for_each_frame(moving, mask):
    make("masks.mp4", moving)
    succeed("video", "in.mkv", "-o", "out.mkv", "--mask", mask)
    assert is_clean("out.mkv")
    np.testing.assert_array_equal(pixels_of("out.mkv")[3:5], pixels_of("in.mkv")[3:5])


def test_wrong_masks_are_named_and_nothing_is_written(moving, tmp_path):
    (tmp_path / "out.mkv").write_bytes(b"earlier work")
    command = ("video", "in.mkv", "-o", "out.mkv", "--mask")
    assert "13 masks for 12 frames" in refusal(*command, make("long.mp4", [*moving, moving[0]]))
    Image.new("L", (50, 50)).save("masks/frame9.png")
    assert "frame9.png: the mask is 50x50" in refusal(*command, "masks")
    (tmp_path / "masks" / "frame9.png").unlink()
    assert "11 masks for 12 frames" in refusal(*command, "masks")
    assert "No such file" in refusal(*command, "missing.png")
    assert (tmp_path / "out.mkv").read_bytes() == b"earlier work" and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi"])
def test_a_truncated_file_is_refused_or_salvaged(name, scene, tmp_path):
    options = {"movflags": "faststart"} if name == "in.mp4" else None
    make(name, list(Clip(scene, (HEIGHT, WIDTH), 50).frames()), "mjpeg", "yuvj420p", options=options)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    assert "cut short" in refusal("video", name, "-o", "out.mp4", *BOX)
    succeed("video", name, "-o", "out.mp4", *BOX, "--salvage")
    assert 18 < len(frames_of("out.mp4")) < 28


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("in.mp4", "-o", "in.mp4", *BOX), "overwrite the input"),
        (("in.mp4", "-o", "out.avi", *BOX), "end its name in"),
        (("in.mp4", "-o", "out.mp4"), "say what to paint"),
        (("in.mp4", "-o", "out.mp4", "--aspect", "2:1", *BOX), "say what to paint"),
        (("in.mp4", "-o", "out.mp4", "--box", "500,0,5,5"), "outside the 96x64"),
        (("in.mp4", "-o", "out.mp4", "--aspect", "99999:1"), "past the limit"),
        (("in.mp4", "-o", "out.mp4", *BOX, "--max-megapixels", 0.001), "past the limit"),
        (("in.mp4", "-o", "out.mp4", *BOX, "--codec", "aac"), "no video encoder"),
        (("in.mp4", "-o", "out.webm", *BOX, "--codec", "h264"), "cannot be stored"),
        (("missing.mp4", "-o", "out.mp4", *BOX), "No such file"),
        (("text.mp4", "-o", "out.mp4", *BOX), "not a video"),
        ((".", "-o", "out.mp4", *BOX), "not a regular file"),
    ],
)
def test_bad_input_is_one_line(arguments, cause, tmp_path):
    make("in.mp4", flat())
    (tmp_path / "text.mp4").write_text("not a video")
    assert cause in refusal("video", *arguments)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mp4", "text.mp4"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_file(number, tmp_path):
    make("in.mp4", flat(count=1500))
    command = [sys.executable, "-m", "partpaint", "video", "in.mp4", "-o", "out.mp4", *BOX]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and not list(tmp_path.glob(".*.part")):
            time.sleep(0.01)
        time.sleep(1)
        process.send_signal(number)
    assert process.returncode > 0 and [path.name for path in tmp_path.iterdir()] == ["in.mp4"]


def test_a_clip_ten_times_as_long_takes_the_same_memory(scene, tmp_path):
    frame, peaks = cv2.resize(scene, (320, 240)), []
    for length in (60, 600):  # keeping the longer one's frames would take 60 MB more, or twice that as RGB
        write_clip(tmp_path / "in.mp4", [frame] * length)
        peaks.append(run_command("in.mp4", "-o", "out.mp4", *BOX)[1])
    assert len(frames_of("out.mp4")) == 600 and peaks[1] < peaks[0] + 25
