"""Brings pictures with different colour profiles into one colour space."""

import io

import numpy as np
from PIL import Image, ImageCms

from partpaint.errors import PartPaintError, one_line
from partpaint.framing.host import white_of
from partpaint.pictures.kinds import as_kind

Tagged = tuple[np.ndarray | Image.Image, bytes | None]  # an array or a CMYK image, and its profile. None is sRGB
SAME_WITHIN = 2  # levels: the many versions of sRGB differ by about one


def in_one_space(pictures: list[Tagged]) -> tuple[list[np.ndarray | Image.Image], int | None]:
    """Converts them to the widest of their spaces, so that no colour is clipped.

    Returns them, and which one's profile they now have: None for plain sRGB. Those that had it are not touched.
    """
    modes = [_mode(pixels) for pixels, _ in pictures]
    if len({(mode == "CMYK", profile or None) for mode, (_, profile) in zip(modes, pictures, strict=True)}) == 1:
        return [pixels for pixels, _ in pictures], 0
    mode = "L" if set(modes) == {"L"} else "RGB"
    try:
        able = [index for index, its_mode in enumerate(modes) if its_mode == mode]
        widest = max(able, key=lambda index: _gamut(pictures[index][1]), default=None)
        target = None if widest is None else pictures[widest][1]
        return [converted(pixels, profile, target) for pixels, profile in pictures], widest
    except (ImageCms.PyCMSError, OSError) as error:
        raise PartPaintError(
            f"the pictures have different colour profiles, and one cannot be used ({one_line(error)}): "
            "convert them to one profile first"
        ) from error


def converted(pixels: np.ndarray | Image.Image, profile: bytes | None, target: bytes | None) -> np.ndarray:
    if isinstance(pixels, Image.Image) and not profile:
        pixels = np.asarray(pixels.convert("RGB"))
    if isinstance(pixels, np.ndarray) and profile == target:
        return pixels
    source, destination = _opened(profile), _opened(target)
    modes = ["L" if each.profile.xcolor_space == "GRAY" else "RGB" for each in (source, destination)]
    intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
    if isinstance(pixels, Image.Image):
        flags = ImageCms.Flags.BLACKPOINTCOMPENSATION
        return np.asarray(
            ImageCms.buildTransform(source, destination, "CMYK", "RGB", intent, flags=flags).apply(pixels)
        )
    transform = ImageCms.buildTransform(source, destination, modes[0], modes[1], intent)

    def change(colours: np.ndarray) -> np.ndarray:
        """What the conversion adds to 8-bit colours."""
        before = Image.fromarray(as_kind(colours, colours.dtype, 3)).convert(modes[0])
        return np.asarray(transform.apply(before).convert("RGB"), np.int16) - colours

    pixels, probe = np.atleast_3d(pixels), np.indices((16,) * 3, np.uint8).reshape(3, 64, 64).T * np.uint8(17)
    grey = pixels.shape[2] < 3
    if np.abs(change(probe[..., :1] if grey or modes[0] == "L" else probe)).max() <= SAME_WITHIN:
        return pixels
    # Pillow converts only 8 bits, so deeper pictures take the change of their nearest 8-bit colour.
    result, white = pixels.copy(), white_of(pixels.dtype)
    colours = result[..., : 1 if grey else 3]
    for band in np.array_split(colours, -(-colours.size // (1 << 22))):
        added = change(as_kind(band, np.dtype(np.uint8), band.shape[2]))
        moved = (band + np.float32(white / 255) * (added[..., 1:2] if grey else added)).clip(0, white)
        band[...] = moved if band.dtype.kind == "f" else moved.round()
    return result


def _mode(pixels: np.ndarray | Image.Image) -> str:
    return "CMYK" if isinstance(pixels, Image.Image) else "RGB" if np.atleast_3d(pixels).shape[2] > 2 else "L"


def _opened(profile: bytes | None) -> ImageCms.ImageCmsProfile:
    return ImageCms.ImageCmsProfile(io.BytesIO(profile) if profile else ImageCms.createProfile("sRGB"))


def _gamut(profile: bytes | None) -> float:
    """The volume between its primaries, rounded so that versions of one space tie."""
    described = _opened(profile).profile
    primaries = [described.red_colorant, described.green_colorant, described.blue_colorant]
    known = [primary[0] for primary in primaries if primary]
    return round(abs(float(np.linalg.det(known))), 2) if len(known) == 3 else 0
