import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from partpaint import Painter, PartPaintError
from partpaint_bench.detail import disc, fine_detail, plainly_enlarged
from support.commands import python


def noise(height, width, *channels, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, *channels), np.uint8)


def box(height, width, rows, columns):
    mask = np.zeros((height, width), bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float))


def test_a_fill_is_closer_to_the_hidden_photo_than_opencvs(painter):
    picture, mask = skimage.data.astronaut(), np.zeros((512, 512), np.uint8)
    for y in range(40, 512, 90):
        cv2.line(mask, (0, y), (511, y - 30), 255, 15)
    ours, telea = painter.inpaint(picture, mask), cv2.inpaint(picture, mask, 3, cv2.INPAINT_TELEA)
    assert difference(ours, picture).mean() < 0.8 * difference(telea, picture).mean()


@settings(max_examples=20)
@given(st.sampled_from([(53, 37), (256, 16), (200, 3), (2, 2), (203, 301), (1, 9), (330, 420)]), st.data())
def test_only_the_hole_changes_and_what_it_hid_has_no_effect(painter, size, data):
    rows, columns = (sorted(data.draw(st.sets(st.integers(0, side), min_size=2, max_size=2))) for side in size)
    mask, seed = box(*size, rows, columns), data.draw(st.integers(0, 9))
    mask[0, 0] &= not mask.all()
    picture = noise(*size, data.draw(st.integers(1, 4)))
    other, before = np.where(mask[..., None], ~picture, picture), picture.copy()
    painted = painter.inpaint(picture, mask, seed)
    np.testing.assert_array_equal(picture, before)
    np.testing.assert_array_equal(painted[~mask], picture[~mask])
    np.testing.assert_array_equal(painted, painter.inpaint(other, mask, seed))


def test_hidden_pixels_have_no_effect_in_a_large_float_picture(painter):
    picture, mask = noise(900, 1100, 3) / np.float32(255), disc(900, 1100, 0.3)
    np.testing.assert_array_equal(
        painter.inpaint(np.where(mask[..., None], np.nan, picture), mask), painter.inpaint(picture, mask)
    )


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("float16", 1), ("float32", 1), ("float64", 1)])
def test_every_depth_gives_the_same_picture(painter, photo, hole, dtype, white):
    painted = painter.inpaint((photo * (white / 255)).astype(dtype), hole)
    assert painted.dtype == dtype
    assert difference(painted.astype(float) * (255 / white), painter.inpaint(photo, hole))[hole > 0].mean() < 0.4


@pytest.mark.parametrize(
    ("mode", "result"), [(m, m) for m in ("RGB", "RGBA", "L", "LA", "CMYK", "I;16")] + [("P", "RGB")]
)
def test_a_pillow_image_comes_back_as_one(painter, photo, hole, mode, result):
    image = Image.fromarray(photo[..., 0] * np.uint16(257)) if mode == "I;16" else Image.fromarray(photo).convert(mode)
    image.info["icc_profile"], before = b"profile", image.tobytes()
    painted, original = painter.inpaint(image, Image.fromarray(hole)), np.asarray(image.convert(result))
    assert (painted.mode, painted.info["icc_profile"], image.tobytes()) == (result, b"profile", before)
    np.testing.assert_array_equal(np.asarray(painted)[hole == 0], original[hole == 0])
    assert 0 < difference(painted, original)[hole > 0].mean() < 0.25 * original.max()


def test_a_cmyk_fill_uses_the_pictures_own_inks(painter, hole):
    image = Image.new("CMYK", (150, 100), (60, 20, 110, 90))
    assert difference(painter.inpaint(image, hole), image).max() <= 2
    assert difference(painter.outpaint(image, left=20), Image.new("CMYK", (170, 100), (60, 20, 110, 90))).max() <= 2


def test_transparency(painter, photo, hole):
    picture = np.dstack([photo, 255 * box(100, 150, (10, 90), (10, 140)).astype(np.uint8)])
    painted = painter.inpaint(picture, hole)
    np.testing.assert_array_equal(painted[..., 3], picture[..., 3])
    picture[picture[..., 3] == 0, :3] = (0, 255, 0)  # what cannot be seen is not painted from
    np.testing.assert_array_equal(painter.inpaint(picture, hole)[hole > 0], painted[hole > 0])


def test_with_no_mask_the_transparent_area_is_painted(painter, photo, hole):
    painted = painter.inpaint(np.dstack([photo, ~hole]))
    np.testing.assert_array_equal(painted, np.dstack([painter.inpaint(photo, hole), hole | 255]))
    with pytest.raises(PartPaintError, match="no transparent area"):
        painter.inpaint(photo)


def test_seeds_repeat_and_differ_visibly(painter):
    picture = skimage.data.gravel()[:256, :256]
    fills = [painter.inpaint(picture, disc(256, 256), seed)[disc(256, 256)] for seed in (0, 1, 2, 5, 5)]
    np.testing.assert_array_equal(fills[3], fills[4])
    assert all(difference(fills[a], fills[b]).mean() > 8 for a in range(4) for b in range(a))


@pytest.mark.parametrize("size", [(200, 300), (900, 1200)])
@pytest.mark.parametrize("kind", ["flat", "linear", "radial"])
def test_flat_colours_and_gradients_are_filled_within_two_levels(painter, size, kind):
    y, x = np.mgrid[: size[0], : size[1]] / np.array(size)[:, None, None]
    ramp = {"flat": 0.3 + 0 * x, "linear": (x + y) / 2, "radial": np.hypot(x - 0.2, y - 0.3) / 1.1}[kind]
    picture = np.dstack([255 * ramp, 200 - 150 * ramp, 90 + 0 * ramp]).round().astype(np.uint8)
    for mask in [disc(*size)] + ([] if kind == "radial" else [x > 0.8]):
        assert difference(painter.inpaint(picture, mask), picture)[mask].mean() < (0.01 if kind == "flat" else 2)


@pytest.mark.parametrize(("name", "side"), [("brick", 512), ("brick", 2048), ("gravel", 2048), ("grass", 2048)])
def test_a_large_fill_has_the_pictures_own_fine_detail(painter, name, side):
    picture, mask = np.pad(getattr(skimage.data, name)(), (0, side - 512), "symmetric"), disc(side, side)
    assert 0.7 < fine_detail(painter.inpaint(picture, mask), mask) / fine_detail(picture, mask) < 1.3
    if side > 512:
        assert fine_detail(plainly_enlarged(painter, picture, mask), mask) / fine_detail(picture, mask) < 0.4


def test_a_clear_sky_takes_no_detail_from_the_ground(painter):
    sky = np.linspace((60, 90, 170), (150, 180, 230), 500)[:, None].repeat(1024, 1).round().astype(np.uint8)
    ground = np.tile(skimage.data.gravel()[:300, :, None], (1, 2, 3))
    wide = painter.outpaint(np.vstack([sky, ground]), right=300, top=200)
    assert fine_detail(wide, box(1000, 1324, (0, 600), (1024, 1324))) < 0.5


def test_memory_follows_the_hole(painter):
    picture, mask = np.full((4000, 6000, 3), 90, np.uint8), box(4000, 6000, (2000, 2032), (3000, 3032))
    tracemalloc.start()
    painted = painter.inpaint(picture, mask)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert painted.shape == picture.shape and peak < 1.5 * picture.nbytes


def test_lists_batches_and_out(painter, photo, hole):
    pictures, masks = np.stack([photo, photo[::-1]]), np.stack([hole, 0 * hole])
    first = painter.inpaint(photo, hole)
    np.testing.assert_array_equal(painter.inpaint(pictures, masks), [first, photo[::-1]])
    np.testing.assert_array_equal(painter.inpaint(list(pictures), list(masks)), [first, photo[::-1]])
    np.testing.assert_array_equal(painter.inpaint(pictures, hole), [first, painter.inpaint(photo[::-1], hole)])
    np.testing.assert_array_equal(painter.outpaint(pictures, top=9)[0], painter.outpaint(photo, top=9))
    assert painter.inpaint([], hole) == []
    in_place = np.asfortranarray(photo)
    assert painter.inpaint(in_place, hole, out=in_place) is in_place
    np.testing.assert_array_equal(in_place, first)


def test_threads_share_a_painter(painter, photo, hole):
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda seed: painter.inpaint(photo, hole, seed), range(8)))
    np.testing.assert_array_equal(together, [painter.inpaint(photo, hole, seed) for seed in range(8)])


def test_outpainting_keeps_the_original(painter):
    picture = noise(330, 828, 3)
    wide = painter.outpaint(picture, left=100, right=100)
    assert wide.shape == (330, 1028, 3)
    np.testing.assert_array_equal(wide[:, 100:-100], picture)


@pytest.mark.parametrize(
    ("aspect", "size"), [("16:9", (100, 178)), ("1/1", (150, 150)), (1.5, (100, 150)), ("3x2", (100, 150))]
)
def test_aspect(painter, photo, aspect, size):
    assert painter.outpaint(photo, aspect=aspect).shape == (*size, 3)


def test_far_outpainting_on_every_side_holds_the_colours_and_the_contrast(painter):
    picture = (skimage.data.gravel()[:128, :128, None] * (1.0, 0.8, 0.6)).astype(np.uint8)
    wide = painter.outpaint(picture, left=400, right=30, top=20, bottom=150)
    np.testing.assert_array_equal(wide[20:148, 400:528], picture)
    for far in (wide[20:148, :64], wide[-40:, 400:528], wide[-64:, :128]):
        assert difference(far.mean((0, 1)), picture.mean((0, 1))).max() < 10  # real patches differ by 13
        assert 0.7 < far.std((0, 1)).mean() / picture.std((0, 1)).mean() < 1.3
    for near in (wide[:20, 400:528], wide[20:148, -30:]):
        assert difference(near.mean((0, 1)), picture.mean((0, 1))).max() < 25


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p, photo, hole: p.inpaint(photo.transpose(2, 0, 1), hole), r"channels last.*\(3, 100, 150\)"),
        (lambda p, photo, hole: p.inpaint(photo.astype(np.int64), hole), "not int64"),
        (lambda p, photo, hole: p.inpaint(photo.astype(np.float32), hole), "divide by 255"),
        (lambda p, photo, hole: p.inpaint("photo.jpg", hole), "not a str"),
        (lambda p, photo, hole: p.inpaint(photo, "mask.png"), "not a str"),
        (lambda p, photo, hole: p.inpaint(photo[:0], hole), "shape"),
        (lambda p, photo, hole: p.inpaint([photo] * 3, [hole] * 2), "2 masks for 3 pictures"),
        (lambda p, photo, hole: p.inpaint(photo, hole, seed=-1), "seed must be"),
        (lambda p, photo, hole: p.inpaint(photo, hole, grow=1.5), "grow must be"),
        (lambda p, photo, hole: p.inpaint(photo, hole, out=hole), r"shape \(100, 150, 3\)"),
        (lambda p, photo, hole: p.inpaint(photo, hole, out=photo), "can be written"),
        (lambda p, photo, hole: p.outpaint(photo, left=-4), "left must be"),
        (lambda p, photo, hole: p.outpaint(photo, left=4, aspect="1:1"), "not both"),
        (lambda p, photo, hole: p.outpaint(photo, aspect="16:0"), "such as 16:9"),
        (lambda p, photo, hole: p.outpaint(photo, right=10**12), "250 megapixels"),
        (lambda p, photo, hole: p.inpaint(np.broadcast_to(np.uint8(0), (20000, 20000)), hole), "250 megapixels"),
        (lambda p, photo, hole: Painter(backend="gpu"), "choose auto"),
    ],
)
def test_bad_input_names_its_cause(painter, photo, hole, call, message):
    with pytest.raises(PartPaintError, match=message):
        call(painter, photo, hole)


def test_a_closed_painter_says_so(photo, hole):
    with Painter(backend="cpu") as painter:
        assert painter.backend == "cpu"
    with pytest.raises(PartPaintError, match="closed"):
        painter.inpaint(photo, hole)


@pytest.mark.no_gpu
@pytest.mark.parametrize("backend", ["cuda", "tensorrt", "onnx-cuda"])
def test_a_backend_asked_for_by_name_runs_or_raises(backend):
    with pytest.raises(PartPaintError, match=r"NVIDIA|install"):
        Painter(backend=backend)


def test_painting_needs_no_extra_and_help_loads_no_library():
    done = python(
        "-c",
        """
import sys
sys.modules.update(dict.fromkeys(["torch", "triton", "cuda", "polygraphy", "tensorrt", "tensorrt_rtx"]))
from partpaint.cli import main
main(["--help"], standalone_mode=False)
assert not {"numpy", "cv2", "PIL", "onnx"} & sys.modules.keys()
import numpy, partpaint.painter
assert "onnxruntime" not in sys.modules  # which a GPU backend has no use for
print(partpaint.Painter().outpaint(numpy.zeros((4, 4), "uint8"), left=1).shape)
main(["doctor"], standalone_mode=False)
main(["export", "a.pth", "-o", "b.onnx"])
""",
    )
    assert "(4, 5)" in done.stdout and "`cuda` extra" in done.stdout, done.stderr
    assert "`train` extra" in done.stderr and len(done.stderr.splitlines()) == 1
