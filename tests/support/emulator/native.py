"""Builds the emulator's C, which is the library that programs load as libcuda."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

SOURCES = sorted(Path(__file__).parent.rglob("*.c"))


def built() -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in SOURCES)).hexdigest()[:16]
    target = Path(__file__).parent / "__pycache__" / digest / "libcuda.so.1"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            flags = [
                "-O3",
                "-march=native",
                "-fno-strict-aliasing",
                "-Wno-psabi",
                "-shared",
                "-fPIC",
                "-Wl,-soname,libcuda.so.1",
            ]
            subprocess.run([os.environ.get("CC", "cc"), *flags, *SOURCES, "-o", Path(folder, "built")], check=True)
            Path(folder, "built").replace(target)
    return target


@cache
def loaded() -> ctypes.PyDLL:
    return ctypes.PyDLL(str(built()))
