"""Frames that stay on the GPU, against frames on the host."""

import cv2
import numpy as np
import pytest

from partpaint import VideoStream
from partpaint.framing.host import white_of
from partpaint.video.resampling import Light, Region, draw, shrink
from partpaint_bench.video import Clip


@pytest.mark.parametrize(
    ("dtype", "channels"), [("uint8", 3), ("uint16", 1), ("float16", 4), ("float32", 3), ("float64", 2)]
)
def test_the_kernels_match_opencv(device, photo, dtype, channels):
    white, random = white_of(np.dtype(dtype)), np.random.default_rng(0)
    source = (np.dstack([photo, photo])[30:67, 40:93, :channels] / 255 * white).astype(dtype)
    resident = device.staged(source[:, ::-1])[:, ::-1]
    np.testing.assert_allclose(shrink(resident, 3, 6), shrink(source, 3, 6), atol=0.6 / 255)

    matrix = np.vstack([cv2.getRotationMatrix2D((20, 10), 9, 1.2), (0, 0, 1)])
    region = Region(cv2.circle(np.zeros(source.shape[:2], np.uint8), (40, 22), 16, 255, -1))
    light = Light(0.9, random.uniform(-0.1, 0.1, (7, 9, channels)).astype(np.float32), 6)
    for arguments in ((), (region, light), (region, None, 0.3)):
        expected, target = source[::-1].copy(), device.staged(source[::-1])
        draw(expected, source, matrix, *arguments)
        draw(target, resident, matrix, *arguments)
        assert np.abs(target.to_host().astype(float) - expected).mean() < 0.15 / 255 * white
        if arguments:
            np.testing.assert_array_equal(target.to_host()[region.mask == 0], source[::-1][region.mask == 0])


def test_a_stream_of_gpu_frames_matches_the_host_and_downloads_only_thumbnails(device, painter, scene, monkeypatch):
    monkeypatch.setattr("partpaint.video.view.THUMBNAIL_PIXELS", 64 * 96)
    clip, on_host, on_gpu = Clip(scene, (128, 192), 4, (3.3, 0.6)), VideoStream(painter), VideoStream(painter)
    downloads, download = [], device.download
    monkeypatch.setattr(device, "download", lambda *given: (downloads.append(given[2]), download(*given)))
    for frame in clip.frames():
        painted_before, _ = on_gpu.painted_frames, downloads.clear()
        result = on_gpu.inpaint(device.staged(frame), clip.hole)
        if on_gpu.painted_frames == painted_before:  # the cpu backend's own windows aside
            assert set(downloads) == {64 * 96 * 3}
        np.testing.assert_array_equal(result.to_host()[~clip.hole], frame[~clip.hole])
        assert np.abs(result.to_host().astype(int) - on_host.inpaint(frame, clip.hole))[clip.hole].mean() < 1
    assert on_gpu.painted_frames < 3
