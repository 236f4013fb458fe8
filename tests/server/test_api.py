import io
import tempfile

import cv2
import numpy as np
import pillow_heif
import pytest
from fastapi.openapi.models import OpenAPI
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from support.commands import succeed

pillow_heif.register_heif_opener()


def saved(pixels, kind="PNG", mode=None, **options):
    file = io.BytesIO()
    if kind == "NPY":
        np.save(file, pixels)
    else:
        Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def loaded(response):
    assert response.status_code == 200, response.text
    file = io.BytesIO(response.content)
    return np.load(file) if response.headers["content-type"] == "application/x-npy" else np.asarray(Image.open(file))


def turned_jpeg(photo):
    exif = Image.Exif()
    exif.update({274: 6, 271: "Maker"})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return saved(np.rot90(photo), "JPEG", exif=exif, icc_profile=profile)


FILES = {
    "turned.jpg": ("image/jpeg", turned_jpeg),
    "cmyk.jpg": ("image/jpeg", lambda photo: saved(photo, "JPEG", "CMYK")),
    "deep.png": ("image/png", lambda photo: cv2.imencode(".png", photo * np.uint16(251))[1].tobytes()),
    "deep.tif": ("image/tiff", lambda photo: cv2.imencode(".tif", photo * np.uint16(251))[1].tobytes()),
    "lossless.webp": ("image/webp", lambda photo: saved(photo, "WEBP", "RGBA", lossless=True)),
    "phone.heic": ("image/heic", lambda photo: saved(photo, "HEIF")),
}


@pytest.mark.parametrize("name", FILES)
def test_the_answer_is_the_file_that_the_command_writes(service, photo, hole, tmp_path, name):
    media_type, make = FILES[name]
    (tmp_path / name).write_bytes(image := make(photo))
    (tmp_path / "mask.png").write_bytes(mask := saved(hole))
    succeed("inpaint", tmp_path / name, tmp_path / "mask.png", "-o", tmp_path / f"out-{name}", "--seed", 3, "--grow", 2)
    response = service.ask("/v1/inpaint", image=image, mask=mask, seed=3, grow=2)
    assert response.headers["content-type"] == media_type
    assert response.content == (tmp_path / f"out-{name}").read_bytes()


def test_a_turned_cmyk_photo_is_turned_only_once(service, photo):
    exif = Image.Exif()
    exif[274] = 6
    response = service.ask("/v1/inpaint", image=saved(np.rot90(photo), "JPEG", "CMYK", exif=exif), box="1,1,5,5")
    assert loaded(response).shape[:2] == photo.shape[:2]


def test_boxes_inversion_and_transparency_choose_the_hole(service, painter, photo):
    hole = np.zeros(photo.shape[:2], bool)
    hole[10:30, 20:50] = hole[60:70, 0:5] = True
    expected = painter.inpaint(photo, hole)
    boxed = service.ask("/v1/inpaint", image=saved(photo), box=["20,10,30,20", "-5, 60, 10, 10"])
    assert np.array_equal(loaded(boxed), expected)
    inverted = service.ask("/v1/inpaint", image=saved(photo, "BMP"), mask=saved(~hole), invert=True, format="npy")
    assert np.array_equal(loaded(inverted), expected)
    clear = np.dstack([photo, ~hole * np.uint8(255)])
    assert np.array_equal(loaded(service.ask("/v1/inpaint", image=saved(clear))), painter.inpaint(clear))


def test_a_label_chooses_a_value_or_a_palette_index(service, painter, photo):
    labels = np.zeros(photo.shape[:2], np.uint8)
    labels[10:30, 20:50], labels[60:80, 90:120] = 1, 17
    indexed = Image.fromarray(labels)
    indexed.putpalette(np.random.default_rng(0).bytes(768))
    indexed.save(file := io.BytesIO(), "PNG")
    for mask in (saved(labels), file.getvalue()):
        response = service.ask("/v1/inpaint", image=saved(photo), mask=mask, label=1)
        assert np.array_equal(loaded(response), painter.inpaint(photo, labels == 1))
    assert "no mask" in service.ask("/v1/inpaint", image=saved(photo), box="1,1,5,5", label=1).text


@pytest.mark.parametrize("fields", [{"left": 20, "bottom": 9, "seed": 1}, {"aspect": "16:9"}])
def test_outpaint(service, painter, photo, fields):
    response = service.ask("/v1/outpaint", image=saved(photo), **fields)
    assert np.array_equal(loaded(response), painter.outpaint(photo, **fields))


def test_blend(service, painter, photo):
    fields = {"gap": 30, "vertical": True, "seed": 2}
    response = service.ask("/v1/blend", first=saved(photo), second=saved(photo[:50, :140], "TIFF"), **fields)
    assert response.headers["content-type"] == "image/png"
    assert np.array_equal(loaded(response), painter.blend(photo, photo[:50, :140], **fields))


def test_blend_reconciles_depth_and_profile_as_the_command_does(service, photo, wide_gamut_profile, tmp_path):
    first, second = FILES["deep.png"][1](photo), saved(photo, "JPEG", icc_profile=wide_gamut_profile)
    (tmp_path / "first.png").write_bytes(first)
    (tmp_path / "second.jpg").write_bytes(second)
    succeed("blend", tmp_path / "first.png", tmp_path / "second.jpg", "-o", tmp_path / "out.png", "--gap", 20)
    assert service.ask("/v1/blend", first=first, second=second, gap=20).content == (tmp_path / "out.png").read_bytes()


def test_arrays_keep_their_type_and_shape(service, painter, photo, hole):
    grey = np.asfortranarray(photo[..., :1] / np.float32(255))
    response = service.ask("/v1/inpaint", image=saved(grey, "NPY"), mask=saved(hole > 0, "NPY"))
    assert np.array_equal(loaded(response), painter.inpaint(grey, hole))


def test_a_file_with_nothing_to_paint_comes_back_as_it_is(service, photo, hole):
    image = saved(photo, "JPEG")
    assert service.ask("/v1/inpaint", image=image, mask=saved(hole * 0)).content == image
    assert service.ask("/v1/outpaint", image=image, aspect="3:2").content == image
    gif = service.ask("/v1/outpaint", image=saved(photo, "GIF"), aspect="3:2")
    assert (gif.headers["content-type"], loaded(gif).shape) == ("image/png", photo.shape)


NOISE = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
IMAGE, WHITE = saved(NOISE), np.full((40, 60), 255, np.uint8)
HUGE = saved(NOISE, "BMP")[:18] + (30000).to_bytes(4, "little") * 2 + saved(NOISE, "BMP")[26:]
REFUSED = [
    ("inpaint", {"image": IMAGE[:3000], "box": "1,1,5,5"}, 422, "cannot read image: it is damaged"),
    ("inpaint", {"image": b"", "box": "1,1,5,5"}, 422, "it is empty"),
    ("inpaint", {"image": IMAGE, "mask": b"<svg/>"}, 422, "cannot read mask"),
    ("inpaint", {"image": IMAGE, "mask": saved(np.eye(40, dtype=bool))}, 422, "40x40 but the picture is 60x40"),
    ("inpaint", {"image": IMAGE, "mask": saved(WHITE)}, 422, "covers the whole picture"),
    ("inpaint", {"image": IMAGE}, 422, "there is no mask"),
    ("inpaint", {"image": IMAGE, "mask": IMAGE, "box": "1,1,5,5"}, 422, "not both"),
    ("inpaint", {"image": IMAGE, "box": "1,1,5"}, 422, "X,Y,W,H"),
    ("inpaint", {"image": IMAGE, "box": "70,1,5,5"}, 422, "outside the 60x40 picture"),
    ("inpaint", {"image": IMAGE, "sead": 1}, 422, "no field 'sead'"),
    ("inpaint", {"image": IMAGE, "seed": [1, 2]}, 422, "'seed' is given 2 times"),
    ("inpaint", {"image": IMAGE, "seed": -1}, 422, "seed"),
    ("inpaint", {"mask": IMAGE}, 422, "image is missing"),
    ("inpaint", {"image": "examples/rocket.jpg", "mask": IMAGE}, 422, "reads no path or URL"),
    ("inpaint", {"image": HUGE, "box": "1,1,5,5"}, 413, "image is 30000x30000"),
    ("inpaint", {"image": IMAGE, "mask": HUGE}, 413, "mask is 30000x30000"),
    ("inpaint", {"image": saved(NOISE, "NPY")[:-1], "box": "1,1,5,5"}, 422, "cut short"),
    ("inpaint", {"image": saved(NOISE.astype(object), "NPY"), "box": "1,1,5,5"}, 422, "not object"),
    ("inpaint", {"image": saved(NOISE.astype("f4"), "NPY"), "box": "1,1,5,5"}, 422, "in 0 to 1"),
    ("outpaint", {"image": IMAGE}, 422, "say how far"),
    ("outpaint", {"image": IMAGE, "aspect": "wide"}, 422, "width:height"),
    ("outpaint", {"image": IMAGE, "left": 20000, "top": 20000}, 413, "canvas is 20060x20040"),
    ("outpaint", {"image": IMAGE, "aspect": "9000:1"}, 413, "pixels a side"),
    ("blend", {"first": IMAGE, "second": IMAGE, "gap": 65500}, 413, "canvas is 65620x40"),
    ("blend", {"first": IMAGE, "second": saved(NOISE, "NPY")}, 422, "both pictures as .npy"),
    ("blend", {"first": IMAGE, "second": IMAGE[:50]}, 422, "cannot read second"),
]


@pytest.mark.parametrize(("route", "fields", "status", "cause"), REFUSED, ids=[row[3] for row in REFUSED])
def test_bad_input_is_refused_with_its_cause(service, route, fields, status, cause):
    response = service.ask(f"/v1/{route}", **fields)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert service.metric("pixels_in_use") == service.metric("requests_admitted") == 0


@given(st.sampled_from(["PNG", "JPEG", "TIFF", "WEBP", "NPY"]), st.integers(0, 400), st.binary(min_size=1, max_size=8))
def test_a_damaged_form_is_never_a_server_error(service, kind, at, damage):
    request = service.build_request("POST", "/", files={"image": saved(NOISE, kind), "mask": saved(WHITE * 0)})
    body = request.read()[:at] + damage + request.read()[at + len(damage) :]
    response = service.post("/v1/inpaint", content=body, headers={"content-type": request.headers["content-type"]})
    assert response.status_code == 200 or (response.status_code in (400, 413, 422) and response.json()["detail"])


def test_a_form_that_ends_inside_its_last_field_is_not_painted_without_it(service):
    request = service.build_request("POST", "/", files={"image": saved(NOISE, mode="RGBA"), "mask": IMAGE})
    headers = {"content-type": request.headers["content-type"]}
    response = service.post("/v1/inpaint", content=request.read()[:-100], headers=headers)
    assert (response.status_code, "cut short" in response.text) == (400, True)


def test_a_large_upload_needs_no_temporary_folder(service, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    image = saved(np.tile(NOISE, (20, 20, 1)), "TIFF")
    assert len(image) > 2e6
    assert loaded(service.ask("/v1/inpaint", image=image, box="1,1,5,5")).shape == (800, 1200, 3)


def test_the_description_is_valid_and_no_page_loads_from_elsewhere(service):
    description = service.get("/openapi.json").json()
    OpenAPI.model_validate(description)
    assert set(description["paths"]) == {"/v1/inpaint", "/v1/outpaint", "/v1/blend", "/v1/info", "/health", "/metrics"}
    assert service.get("/docs").status_code == service.get("/redoc").status_code == 404
    assert "default-src 'self'" in service.get("/").headers["content-security-policy"]
    assert service.get("/page/%2e%2e/app.py").status_code == 404


def test_metrics_count_by_known_routes(start):
    service = start()
    timings = service.ask("/v1/inpaint", image=IMAGE, box="1,1,5,5").headers["server-timing"]
    assert [each.split(";")[0] for each in timings.split(", ")] == ["queue", "decode", "paint", "encode"]
    service.ask("/v1/inpaint", image=IMAGE)
    service.get("/made-up")
    counts = [("/v1/inpaint", "200"), ("/v1/inpaint", "422"), ("other", "404")]
    assert [service.metric("requests_total", route=route, status=status) for route, status in counts] == [1, 1, 1]
    assert service.metric("stage_seconds_count", stage="paint") == 1
