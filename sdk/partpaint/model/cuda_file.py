"""The file that `partpaint build --backend cuda` writes: a model with its compiled kernels."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from partpaint.errors import PartPaintError

FORMAT_VERSION = 1
SUFFIX = ".cuda"
MOST_BYTES = 2 << 30  # of all that it holds, unpacked. An ONNX file cannot be larger


class Kernels(NamedTuple):
    code_version: str
    triton_version: str
    by_arch: dict[int, dict[str, bytes]]  # and then by name


def is_one(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def write(file: BinaryIO, model: bytes, kernels: Kernels) -> None:
    manifest = {
        "format_version": FORMAT_VERSION,
        "code_version": kernels.code_version,
        "triton_version": kernels.triton_version,
        "kernels": {arch: sorted(built) for arch, built in kernels.by_arch.items()},
    }
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest, indent=1))
        archive.writestr(zipfile.ZipInfo("model.onnx"), model)
        for arch, built in kernels.by_arch.items():
            for name in sorted(built):
                archive.writestr(zipfile.ZipInfo(f"sm_{arch}/{name}"), built[name], zipfile.ZIP_DEFLATED)


def read_model(path: Path) -> bytes:
    with _opened(path) as (archive, _):
        return archive.read("model.onnx")


def read_kernels(path: Path) -> Kernels:
    with _opened(path) as (archive, manifest):
        by_arch = {
            int(arch): {name: archive.read(f"sm_{arch}/{name}") for name in names}
            for arch, names in manifest["kernels"].items()
        }
        return Kernels(manifest["code_version"], manifest["triton_version"], by_arch)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Each member has a checksum, which reading it tests."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                    raise ValueError
                manifest = json.loads(archive.read("manifest.json"))
                if (version := manifest["format_version"]) > FORMAT_VERSION:
                    raise PartPaintError(
                        f"{path} has format version {version}, from a newer release: upgrade partpaint"
                    )
                yield archive, manifest
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
            KeyError,
            TypeError,
            ValueError,
        ) as error:
            raise PartPaintError(
                f"{path} is damaged: copy it again, or build it again with `partpaint build --backend cuda`"
            ) from error
