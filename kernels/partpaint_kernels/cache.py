"""A disk cache that several processes may share. Everything in it can be rebuilt."""

import hashlib
import logging
import os
import secrets
from functools import cache
from pathlib import Path

log = logging.getLogger("partpaint")


def folder() -> Path:
    if chosen := os.environ.get("PARTPAINT_CACHE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("partpaint")


@cache
def code_version(part: str = "") -> str:
    """Changes with the source of this package, or of one of its folders. It is the same on every system."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.joinpath(part).rglob("*.py"), key=Path.as_posix):
        digest.update(source.read_text("utf-8").encode())
    return digest.hexdigest()


class Entry:
    """One value, named by everything that it depends on."""

    def __init__(self, kind: str, *key: object) -> None:
        self.path = folder() / kind / hashlib.sha256(repr(key).encode()).hexdigest()

    def read(self) -> bytes | None:
        """None if it is missing or damaged."""
        try:
            with self.path.open("rb") as file:
                checksum, value = file.read(32), file.read()
        except OSError:
            return None
        return value if hashlib.sha256(value).digest() == checksum else None

    def write(self, value: bytes) -> bool:
        """False if it could not be kept."""
        partial = self.path.with_suffix(f".{secrets.token_hex(8)}.part")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(hashlib.sha256(value).digest() + value)
                partial.replace(self.path)
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            _warn_once(folder(), error.strerror)
            return False
        return True


@cache
def _warn_once(path: Path, reason: str) -> None:
    log.warning("cannot cache in %s (%s): set PARTPAINT_CACHE to a writable folder", path, reason)
