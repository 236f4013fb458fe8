"""The `partpaint` command. Nothing heavy is imported until a subcommand runs."""

import atexit
import gc
import signal
import sys
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from partpaint.cli.build import build
from partpaint.cli.doctor import doctor
from partpaint.cli.join import blend, panorama
from partpaint.cli.paint import inpaint, outpaint
from partpaint.cli.serve import serve
from partpaint.cli.tune import tune
from partpaint.cli.video import video
from partpaint.errors import PartPaintError, gpu_errors

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

PLUGINS = "partpaint.commands"  # the entry points through which packages that import the SDK add commands


@cache
def _plugins() -> dict[str, "EntryPoint"]:
    """Finding them reads every installed package's metadata, so the SDK's own commands never do."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=PLUGINS)}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *sorted(_plugins())]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        return point.load() if (point := _plugins().get(cmd_name)) else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with gpu_errors():
                return super().invoke(ctx)
        except PartPaintError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("there is not enough memory for this picture") from error


@click.group(
    cls=Commands,
    commands=[inpaint, outpaint, blend, panorama, video, serve, build, tune, doctor],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="partpaint")
def main() -> None:
    """Paint the rest of a picture from a part of it."""
    atexit.register(gc.freeze)  # collecting the libraries' objects only delays the exit
    if threading.current_thread() is threading.main_thread():
        # An exception, unlike the default death, removes half-written files on its way out.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
