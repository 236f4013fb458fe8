"""Runs a command with the emulator as its CUDA driver."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from support.emulator import Settings, native
from support.emulator.driver.gpus import GPUS


@click.command()
@click.option(
    "--arch", "archs", type=click.Choice(list(GPUS)), multiple=True, required=True,
    help="A GPU's compute capability. Repeat it for several GPUs.",
)  # fmt: skip
@click.option("--null", is_flag=True, help="Run no kernel and copy nothing, so that only the host's work takes time.")
@click.option(
    "--counts", type=click.Path(path_type=Path), help="Write the driver calls and instructions here, as JSON."
)
@click.argument("command", nargs=-1, required=True)
def main(archs: tuple[int, ...], null: bool, counts: Path | None, command: tuple[str, ...]) -> None:
    """Run COMMAND, whose Python processes then find emulated GPUs. Any fault fails it, even one that it catches."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | Settings(archs, null, Path(folder)).to_environment()
        for name, first in (("LD_LIBRARY_PATH", native.built().parent), ("PYTHONPATH", Path(__file__).parents[2])):
            environment[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
        status = subprocess.run(command, env=environment).returncode
        if counts:
            reports = [json.loads(path.read_text()) for path in Path(folder).glob("*.counts")]
            totals = {kind: sum((Counter(each[kind]) for each in reports), Counter()) for kind in ("calls", "kernels")}
            counts.write_text(json.dumps({kind: dict(total.most_common()) for kind, total in totals.items()}, indent=1))
        faults = [line for path in Path(folder).glob("*.faults") for line in path.read_text().splitlines()]
    for fault in dict.fromkeys(faults):
        click.echo(f"emulator: {fault}", err=True)
    sys.exit(status or bool(faults))


if __name__ == "__main__":
    main()
