"""The page, in a real Chromium. Photos are shown at 100%, so that a point on the screen is a known pixel."""

import base64
import io
import re
import shutil

import cv2
import numpy as np
import pillow_heif
import pytest
import skimage.data
from PIL import Image, ImageCms
from playwright.sync_api import expect, sync_playwright

from partpaint.files.reading import read_picture

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SPOT = (100, 80)  # x and y of a green disc of radius 12
PATIENCE = 120_000

pillow_heif.register_heif_opener()
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert chromium, "these tests need Chromium on PATH (on Debian: apt-get install chromium)"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--no-first-run", *OFFLINE])


@pytest.fixture
def visit(browser, service):
    tabs = []

    def visit(service=service, **options):
        page = browser.new_page(**{"viewport": {"width": 900, "height": 600}, "reduced_motion": "reduce"} | options)
        tabs.append(Tab(page, service.url))
        return tabs[-1]

    yield visit
    for tab in tabs:
        tab.page.context.close()
        assert not tab.faults


@pytest.fixture(scope="module")
def spotted():
    return cv2.circle(
        cv2.resize(skimage.data.coffee(), (240, 160), interpolation=cv2.INTER_AREA), SPOT, 12, (0, 255, 0), -1
    )


@pytest.fixture
def png(spotted, tmp_path):
    Image.fromarray(spotted).save(path := tmp_path / "cup.png")
    return path


class Tab:
    def __init__(self, page, url):
        self.page, self.faults = page, []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and self.faults.append(message))
        page.on("request", lambda request: url not in request.url and self.faults.append(request.url))
        page.on("filechooser", lambda _: None)  # Playwright takes a moment to start catching them
        page.goto(url)

    def settle(self):
        self.page.wait_for_selector("body:not(.busy)")
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def open(self, path):
        self.page.set_input_files("#file", path)
        self.settle()
        self.press("1")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def at(self, x, y):
        corner = self.page.locator("#backdrop").bounding_box()
        return corner["x"] + x, corner["y"] + y

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()
        self.settle()

    def brush_spot(self):
        self.drag(self.at(SPOT[0] - 3, SPOT[1]), self.at(SPOT[0] + 3, SPOT[1]))

    def pull(self, side, x, y):
        box = self.page.locator(f"[data-side={side}]").bounding_box()
        start = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.drag(start, (start[0] + x, start[1] + y))

    def shown(self):
        box = self.page.locator("#backdrop").bounding_box()
        stage = self.page.locator("#stage").bounding_box()
        left, top = (int(box[axis] - stage[axis] + 0.5) for axis in "xy")
        data = base64.b64decode(self.page.evaluate("document.getElementById('picture').toDataURL()").partition(",")[2])
        canvas = np.asarray(Image.open(io.BytesIO(data)))
        return canvas[top : top + round(box["height"]), left : left + round(box["width"]), :3]

    def download(self, folder):
        with self.page.expect_download() as download:
            self.click("Download")
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path


def green(pixels):
    red, green, blue = np.moveaxis(pixels[..., :3].astype(int), -1, 0)
    return int((green - np.maximum(red, blue) > 60).sum())


def changed_box(before, after):
    return cv2.boundingRect((np.atleast_3d(before) != np.atleast_3d(after)).any(2).view(np.uint8))


def test_brush_extend_undo_and_download(visit, png, spotted, painter, tmp_path):
    tab = visit()
    tab.open(png)
    assert np.array_equal(tab.shown(), spotted)

    tab.brush_spot()
    brushed = tab.shown()
    assert green(spotted) > 400
    assert green(brushed) == 0
    assert changed_box(spotted, brushed) == pytest.approx((75, 58, 50, 44), abs=1)  # the brush is 44 wide
    rows, columns = np.indices(spotted.shape[:2]) + 0.5
    under = np.hypot((abs(columns - SPOT[0]) - 3).clip(0), rows - SPOT[1]) < 22
    assert np.abs(brushed.astype(int) - painter.inpaint(spotted, under))[under].mean() < 6
    expect(tab.page.locator("#status")).to_have_text(re.compile(r"cpu\s*Painted in \d+ ms"))

    tab.pull("left", -40, 0)
    extended = tab.shown()
    assert np.array_equal(extended, painter.outpaint(brushed, left=40))
    tab.pull("bottom", 0, 25)
    tall = tab.shown()
    assert tall.shape == (185, 280, 3)

    tab.click("Undo")
    assert np.array_equal(tab.shown(), extended)
    path = tab.download(tmp_path)
    assert path.name == "cup-painted.png"
    assert np.array_equal(Image.open(path), extended)
    tab.click("Redo")
    assert np.array_equal(Image.open(tab.download(tmp_path)), tall)

    tab.page.hover("#compare")
    tab.page.mouse.down()
    tab.settle()
    assert np.array_equal(tab.shown(), spotted)
    tab.page.mouse.up()
    tab.click("Another variation")
    varied = tab.shown()
    assert changed_box(tall, varied) == (0, 160, 280, 25)

    tab.press(*["Control+z"] * 4)
    assert tab.download(tmp_path).read_bytes() == png.read_bytes()


def test_files_that_browsers_cannot_show_keep_their_kind(visit, spotted, wide_gamut_profile, tmp_path):
    exif, profile = Image.Exif(), wide_gamut_profile
    exif.update({274: 6, 271: "Maker"})
    Image.fromarray(np.rot90(spotted)).save(tmp_path / "turned.JPG", exif=exif, icc_profile=profile, quality=95)
    Image.fromarray(spotted).save(tmp_path / "phone.heic", quality=90)
    Image.fromarray(spotted).convert("CMYK").save(tmp_path / "print.tif")
    Image.fromarray(spotted).convert("LA").save(tmp_path / "grey.png")
    cv2.imwrite(str(tmp_path / "deep.tiff"), spotted[..., ::-1] * np.uint16(256) + 77)
    in_srgb = ImageCms.profileToProfile(Image.fromarray(spotted), io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    looks = {
        "turned.JPG": np.asarray(in_srgb),
        "grey.png": np.asarray(Image.fromarray(spotted).convert("L"))[..., None],
    }
    assert np.abs(looks["turned.JPG"].astype(int) - spotted).mean() > 5

    tab = visit()
    for name in ("turned.JPG", "phone.heic", "print.tif", "grey.png", "deep.tiff"):
        original = read_picture(tmp_path / name)
        tab.open(tmp_path / name)
        assert np.abs(tab.shown().astype(int) - looks.get(name, spotted)).mean() < (1.1 if original.lossless else 3.5)
        tab.brush_spot()
        tab.pull("top", 0, -10)
        path = tab.download(tmp_path)
        result = read_picture(path)
        before, after = np.asarray(original.pixels), np.asarray(result.pixels)
        assert (path.name, result.format) == (name.replace(".", "-painted."), original.format)
        assert (after.dtype, after[10:].shape) == (before.dtype, before.shape)
        assert result.metadata.profile == original.metadata.profile
        assert original.metadata.exif.items() <= result.metadata.exif.items()
        if original.lossless:
            assert changed_box(before, after[10:]) == pytest.approx((75, 58, 50, 44), abs=1)
        else:
            assert green(after) == 0
    assert len(np.unique(after[:10] % 257)) > 200  # the fill has all 16 bits too


def test_a_stroke_on_24_megapixels_sends_only_its_surroundings(visit, start, painter, spotted, tmp_path):
    class Watched:
        backend = "cpu"

        def inpaint(self, image, mask, **settings):
            self.seen = image.shape
            return painter.inpaint(image, mask, **settings)

    large = cv2.circle(cv2.resize(spotted[:, 130:], (6000, 4000)), (3000, 2000), 12, (0, 255, 0), -1)
    Image.fromarray(large).save(tmp_path / "large.bmp")
    tab = visit(start(watched := Watched()))
    tab.open(tmp_path / "large.bmp")
    tab.drag(tab.at(3000, 2000), tab.at(3000, 2000))
    assert max(watched.seen) < 400
    result = np.asarray(Image.open(tab.download(tmp_path)))
    assert changed_box(large, result) == pytest.approx((2978, 1978, 44, 44), abs=1)
    assert green(result[1950:2050, 2950:3050]) == 0


def test_by_keyboard_alone(visit, png, spotted, tmp_path):
    tab = visit()
    tab.press("Tab", "Tab")
    expect(tab.page.locator("#choose")).to_be_focused()
    with tab.page.expect_file_chooser() as chooser:
        tab.press("Enter")
    chooser.value.set_files(png)
    tab.settle()
    tab.press("1")
    tab.press("Enter", "Escape", "ArrowLeft", "Enter", "Shift+ArrowLeft", "Shift+ArrowLeft", "Enter")
    brushed = tab.shown()
    assert changed_box(spotted, brushed) == pytest.approx((78, 58, 48, 44), abs=1)
    tab.press("Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter")
    with tab.page.expect_download() as download:
        tab.press("Control+s")
    result = np.asarray(Image.open(download.value.path()))
    assert result.shape == (160, 250, 3)
    assert np.array_equal(result[:, :240], brushed)


def test_by_touch_on_a_phone(visit, png, spotted, tmp_path):
    tab = visit(viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True)
    tab.open(png)
    screen = tab.page.context.new_cdp_session(tab.page)

    def touch(*steps):
        for kind, points in zip(["touchStart", *["touchMove"] * (len(steps) - 1)], steps, strict=True):
            screen.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y} for x, y in points]}
            )
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        tab.settle()

    touch([tab.at(80, 80)], [tab.at(100, 80)], [tab.at(120, 80)])
    brushed = tab.shown()
    assert changed_box(spotted, brushed) == pytest.approx((58, 58, 84, 44), abs=1)
    touch([tab.at(120, 173)], [tab.at(120, 203)])
    touch([tab.at(90, 80), tab.at(150, 80)], [tab.at(60, 80), tab.at(180, 80)])
    expect(tab.page.locator("#fit")).to_have_text("200%")
    tab.page.tap("#extend")
    tab.page.get_by_role("button", name="1:1").tap()
    result = np.asarray(Image.open(tab.download(tmp_path)))
    assert result.shape == (240, 240, 3)
    assert np.array_equal(result[25:185], brushed)  # the pinch painted nothing
    for button in tab.page.locator("header button:visible, footer button:visible").all():
        box = button.bounding_box()
        assert 0 <= box["x"] <= 360 - box["width"]
        assert box["y"] + box["height"] <= 640


def test_token_paste_drop_and_errors(visit, start, png, spotted):
    tab = visit(start(token="a-token-for-the-tests", max_megapixels=0.04))
    for token in ("wrong", "a-token-for-the-tests"):
        tab.page.get_by_role("textbox", name="Token").fill(token)
        tab.page.keyboard.press("Enter")
        if token == "wrong":
            expect(tab.page.locator("#token-note")).to_have_text("That token is wrong.")

    def hand_over(kind, name, data):
        tab.page.evaluate(
            """([kind, name, bytes]) => {
              const files = new DataTransfer();
              files.items.add(new File([Uint8Array.from(atob(bytes), (each) => each.charCodeAt())], name));
              dispatchEvent(kind === "drop" ? new DragEvent(kind, { dataTransfer: files })
                                            : new ClipboardEvent(kind, { clipboardData: files }));
            }""",
            [kind, name, base64.b64encode(data).decode()],
        )
        tab.settle()

    hand_over("paste", "<b>cup</b>.png", png.read_bytes())
    expect(tab.page.locator("#name")).to_have_text("<b>cup</b>.png")
    hand_over("drop", "notes.txt", b"not a picture")
    expect(tab.page.get_by_role("alert")).to_contain_text("cannot read the photo")
    tab.press("1")
    tab.pull("right", 60, 0)
    expect(tab.page.get_by_role("alert")).to_contain_text("limit of 0.04 megapixels")
    assert np.array_equal(tab.shown(), spotted)

    tab.page.route("**/v1/inpaint", lambda route: route.fulfill(status=503, headers={"Retry-After": "1"}), times=1)
    tab.brush_spot()
    assert green(tab.shown()) == 0
