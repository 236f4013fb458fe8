"""The largest picture that is painted."""

from partpaint.errors import PartPaintError

MAX_MEGAPIXELS = 250.0


def check_size(what: str, height: int, width: int, max_megapixels: float) -> None:
    if height * width > max_megapixels * 1e6:
        raise PartPaintError(
            f"{what} is {width}x{height}, past the limit of {max_megapixels:g} megapixels: "
            "raise it with --max-megapixels, or max_megapixels= in Python"
        )
