"""Installs the lowest version of every dependency that pyproject.toml allows, and paints with them."""

import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import tomllib

ROOT = Path(__file__).resolve().parent.parent
SUFFIXES = ("png", "webp", "tif", "heic", "avif", "jpg")


def lowest(requirement: str) -> str:
    """A floor must be a release that exists, or pip refuses it."""
    return re.sub(r">=([\d.]+)", r"==\1", requirement)


def main() -> None:
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: object) -> None:
            subprocess.run([str(part) for part in command], cwd=folder, check=True)

        venv.create(Path(folder, "venv"))
        python = Path(folder, "venv/bin/python")
        pip = sys.executable, "-m", "pip", "--python", python
        run(*pip, "install", "--quiet", "--no-compile", ROOT, *map(lowest, requirements))
        # Isolated, so that PYTHONPATH cannot lend it a newer package.
        partpaint, picture = (python, "-I", "-m", "partpaint"), ROOT / "examples/rocket.jpg"
        for suffix in SUFFIXES:  # each step reads what the last one wrote
            run(*partpaint, "inpaint", picture, "--box", "20,20,30,30", "--backend", "cpu", "-o", f"painted.{suffix}")
            picture = Path(f"painted.{suffix}")
        run(*partpaint, "panorama", picture, "--width", 1800, "--backend", "cpu", "-o", "strip.png")


if __name__ == "__main__":
    main()
