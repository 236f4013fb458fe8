"""The PNG text chunks in which ImageMagick and ExifTool keep other formats' metadata, in hexadecimal."""

from contextlib import suppress

RAW_PROFILE = "Raw profile type "


def raw_profiles(text: dict[str, str]) -> dict[str, bytes]:
    """By type, in lower case. Each chunk is its type, its length and then its bytes."""
    profiles = {}
    for key, value in text.items():
        if key.startswith(RAW_PROFILE):
            with suppress(ValueError, IndexError):
                profiles[key.removeprefix(RAW_PROFILE).lower()] = bytes.fromhex(value.split("\n", 3)[3])
    return profiles


def raw_profile(kind: str, data: bytes) -> tuple[str, str]:
    """The chunk's key and text."""
    lines = data.hex("\n", -36)
    return RAW_PROFILE + kind, f"\n{kind}\n{len(data):8}\n{lines}\n"
