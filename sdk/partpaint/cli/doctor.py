"""`partpaint doctor`."""

import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from partpaint.cli import options
from partpaint.errors import PartPaintError, gpu_errors, needs_extra

REPORTED_PACKAGES = re.compile(
    r"partpaint|numpy|onnx.*|opencv.*|pillow|triton|cuda-(bindings|core)|polygraphy|tensorrt(.rtx)?(.cu\d+)?"
)
BUILT = {"cuda": ".cuda", "tensorrt": ".engine"}


@click.command()
@click.option("--check", is_flag=True, help="Also build, save, reload in a new process, compare and time each backend.")
@options.model
@options.verbose
def doctor(check: bool, model: Path | None) -> None:
    """Say which backends work here, and what the others need."""
    from importlib.metadata import distributions

    from partpaint.backends import fastest_first, start
    from partpaint.model.file import Model

    loaded = Model.load(model)
    packages = {(package.name.lower(), package.version) for package in distributions() if package.name}
    click.echo(f"system     {platform.platform()}, Python {platform.python_version()}")
    click.echo(f"packages   {', '.join(f'{n} {v}' for n, v in sorted(packages) if REPORTED_PACKAGES.fullmatch(n))}")
    click.echo(f"gpu        {_gpu()}")
    click.echo(f"model      {loaded.path.name} ({loaded.info.generator}, {loaded.digest[:12]})\n")
    working: list[str] = []
    for name in fastest_first(loaded):
        try:
            start(name, loaded).close()
        except PartPaintError as error:
            click.echo(f"{name:10} no: {error}")
        else:
            click.echo(f"{name:10} works" + ("" if working else " (auto takes this one)"))
            working.append(name)
    if check:
        click.echo("\nEach in a new process, on a 1024x768 picture with a 300-pixel hole:")
        outcomes = [outcome for name in working for outcome in _check(name, loaded.path)]
        if not (outcomes and all(outcomes)):
            raise PartPaintError("a check failed: please paste this report into a bug")


def _gpu() -> str:
    try:
        with gpu_errors(), needs_extra("cuda"):
            from partpaint_kernels.device.driver import Device

            device = Device.current()
    except PartPaintError as error:
        return f"none found: {error}"
    version = device.driver_version
    return f"{device.name}, sm_{device.gpu.arch}, driver for CUDA {version // 1000}.{version % 1000 // 10}"


def _check(backend: str, model: Path) -> Iterator[bool]:
    yield _report(backend, "partpaint.cli.trial", backend, model)
    if backend in BUILT and model.suffix.lower() != BUILT[backend]:
        with tempfile.TemporaryDirectory() as folder:
            copy, engine = Path(folder, "model.onnx"), Path(folder, f"model{BUILT[backend]}")
            copy.write_bytes(model.read_bytes())
            yield _report("build", "partpaint", "build", copy, "-o", engine) and _report(
                "reload", "partpaint.cli.trial", backend, copy, engine
            )


def _report(label: str, module: str, *arguments: Any) -> bool:
    done = subprocess.run([sys.executable, "-m", module, *map(str, arguments)], capture_output=True, text=True)
    said = (done.stderr if done.returncode else done.stdout).strip().splitlines()[-1:] or [f"status {done.returncode}"]
    click.echo(f"{label:10} {'FAILED' if done.returncode else 'passed'}: {said[0]}")
    return not done.returncode
