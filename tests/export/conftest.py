import pytest
import skimage.data
from PIL import Image


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Six photos of several sizes and formats, and two files that are none."""
    folder = tmp_path_factory.mktemp("photos") / "照片 é"
    (folder / "more").mkdir(parents=True)
    for name, suffix in (("coffee", "jpg"), ("chelsea", "png"), ("astronaut", "webp")):
        photo = Image.fromarray(getattr(skimage.data, name)())
        photo.reduce(2).save(folder / f"{name}.{suffix}")
        photo.crop((200, 100, 300, 150)).save(folder / "more" / f"{name}.{suffix}")
    (folder / "cut-short.jpg").write_bytes((folder / "coffee.jpg").read_bytes()[:3000])
    (folder / "notes.txt").write_text("not a photo")
    return folder
