from types import SimpleNamespace

import numpy as np
import pytest
import skimage.data
from PIL import Image

from partpaint import Guide, PartPaintError
from partpaint_bench.detail import disc, fine_detail
from partpaint_captions.captioner import Captioner
from support.commands import refusal, succeed


class Recorder:
    """Stands for a pipeline. It keeps what it is given, and returns `change` of the picture and mask."""

    def __init__(self, change=lambda picture, mask: picture, **extras):
        self.change, self.extras, self.calls = change, extras, []

    def __call__(self, prompt, image, mask_image, generator, output_type, guidance_scale, strength):
        self.calls.append(SimpleNamespace(prompt=prompt, image=image, guidance=guidance_scale))
        return SimpleNamespace(images=[self.change(np.asarray(image) / 255, np.asarray(mask_image) > 0)], **self.extras)


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float))


def test_the_real_captioner_and_a_real_pipeline_paint_a_masked_photo(tmp_path, painter, tiny_pipeline):
    photo, mask = skimage.data.coffee(), np.zeros((400, 600), bool)
    mask[:, 420:] = True
    Image.fromarray(photo).save(tmp_path / "cup.png")
    arguments = ("--box", "420,0,180,400", "--guided", "--pipeline", tiny_pipeline, "--steps", 2)
    shown = succeed("inpaint", tmp_path / "cup.png", *arguments, "-o", tmp_path / "out.png").stderr
    caption = shown.splitlines()[-1].removeprefix(f"{tmp_path / 'cup.png'}: ")
    assert "cup" in caption.lower().split(), shown
    painted = np.asarray(Image.open(tmp_path / "out.png"))
    np.testing.assert_array_equal(painted[~mask], photo[~mask])
    assert difference(painted, painter.inpaint(photo, mask))[mask].mean() > 3


def test_a_real_pipeline_follows_its_prompt_and_seed_and_never_sees_under_the_mask(painter, photo, hole, tiny_pipeline):
    guide, hidden = Guide(tiny_pipeline, "never loaded", steps=2), np.where(hole[..., None], ~photo, photo)
    first, again, other_text, other_seed = (
        painter.inpaint(picture, hole, seed, guided=guide, prompt=text)
        for picture, text, seed in ((photo, "sea", 0), (hidden, "sea", 0), (photo, "a road", 0), (photo, "sea", 1))
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other_text).any() and (first != other_seed).any()


@pytest.mark.parametrize(
    ("command", "captions"),
    [
        (("outpaint", "--right", 280), 3),
        (("blend", "PHOTO", "--gap", 280), 2),
        (("panorama", "--width", 250, "--loop"), 1),
    ],
)
def test_each_step_shows_a_caption(tmp_path, photo, tiny_pipeline, tiny_captioners, command, captions):
    Image.fromarray(photo).save(source := tmp_path / "a.png")
    name, *rest = (source if word == "PHOTO" else word for word in command)
    models = ("--guided", "--pipeline", tiny_pipeline, "--captioner", tiny_captioners / "blip", "--steps", 2)
    shown = succeed(name, source, *rest, *models, "-o", tmp_path / "out.png").stderr
    assert sum(line.startswith(str(tmp_path)) for line in shown.splitlines()) == captions


def test_each_caption_is_of_the_upright_known_part_as_it_then_is(painter, monkeypatch, tiny_captioners):
    seen, captions = [], []
    monkeypatch.setattr(Captioner, "describe", lambda _, part: seen.append(np.asarray(part)) or f"step {len(seen)}")
    picture, pipeline = np.full((100, 100, 3), 40, np.uint8), Recorder(lambda p, m: np.where(m[..., None], 1 - p, p))
    picture[:50] = 220
    guide = Guide(pipeline, tiny_captioners / "pair")
    wide = painter.outpaint(picture, right=180, seed=7, guided=guide, on_caption=captions.append)
    assert captions == [call.prompt for call in pipeline.calls] == ["step 1", "step 2"]
    assert {call.guidance for call in pipeline.calls} == {5.0}
    np.testing.assert_array_equal(seen[0], picture)
    np.testing.assert_array_equal(seen[1], wide[:, 90:190])


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 1), ("uint16", 257)])
def test_the_pipeline_starts_from_our_fill_and_its_drift_in_colour_is_undone(painter, photo, hole, dtype, white):
    picture = np.dstack([photo, np.full_like(hole, 200)]).astype(dtype) * white
    guided = painter.inpaint(picture, hole, guided=Guide(Recorder(lambda p, m: p + 0.1)), prompt="wood")
    assert difference(guided, painter.inpaint(picture, hole))[hole > 0].mean() < 1.5 * white


def test_the_pipeline_never_sees_what_is_transparent(painter, photo, hole):
    alpha, pipeline = np.full_like(hole, 255), Recorder()
    alpha[:, 100:] = 0
    for colours in (photo, np.where(alpha[..., None], photo, ~photo)):
        painter.inpaint(np.dstack([colours, alpha]), hole, guided=Guide(pipeline), prompt="wood")
    np.testing.assert_array_equal(*(call.image for call in pipeline.calls))


def test_an_object_painted_into_a_clear_sky_stays(painter, hole):
    kite = Guide(Recorder(lambda picture, mask: np.where(mask[..., None], (1.0, 0, 0), picture)))
    painted = painter.inpaint(np.full((100, 150, 3), (90, 140, 230), np.uint8), hole, guided=kite, prompt="a kite")
    assert difference(painted[50, 60], (255, 0, 0)).max() < 12


def test_a_window_larger_than_the_pipeline_gets_the_photos_fine_detail(painter):
    picture, mask = np.pad(skimage.data.gravel(), 512, "symmetric"), disc(1536, 1536)
    painted = painter.inpaint(picture, mask, guided=Guide(Recorder()), prompt="gravel")
    assert 0.7 < fine_detail(painted, mask) / fine_detail(picture, mask) < 1.3


def test_gpu_arrays_are_guided_too(device, painter, photo):
    guidance, picture = {"guided": Guide(Recorder(lambda p, m: 1 - p)), "prompt": "wood"}, photo[:12, :20]
    painted = painter.outpaint(device.staged(picture), left=9, **guidance).to_host()
    np.testing.assert_array_equal(painted, painter.outpaint(picture, left=9, **guidance))


def test_failures_name_their_cause_and_lose_nothing(tmp_path, painter, photo, hole, tiny_pipeline):
    with pytest.raises(PartPaintError, match="safety checker"):
        painter.inpaint(photo, hole, guided=Guide(Recorder(nsfw_content_detected=[True])), prompt="wood")
    in_place = photo.copy()
    with pytest.raises(PartPaintError, match="cannot load the captioner"):
        painter.inpaint(in_place, hole, out=in_place, guided=Guide(Recorder(), tmp_path))
    np.testing.assert_array_equal(in_place, photo)
    Image.fromarray(photo).save(tmp_path / "a.png")
    command = ("outpaint", tmp_path / "a.png", "--left", 9, "-o", tmp_path / "b.png", "--prompt", "wood")
    assert "cannot load the pipeline" in refusal(*command, "--pipeline", tmp_path)
    assert "leave none" in refusal(*command, "--steps", 1)
    assert "strength must" in refusal(*command, "--strength", "nan")
    assert not (tmp_path / "b.png").exists()
