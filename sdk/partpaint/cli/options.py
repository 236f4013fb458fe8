"""Options and value types that several commands share."""

import logging
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)  # a missing file is our one-line error, not a usage message
COUNT, POSITIVE = click.IntRange(min=0), click.IntRange(min=1)


class Numbers(click.ParamType):
    """So many whole numbers with a separator between them."""

    def __init__(self, name: str, separator: str) -> None:
        self.name, self.separator = name, separator

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, ...]:
        try:
            numbers = tuple(int(part) for part in value.split(self.separator))
        except ValueError:
            numbers = ()
        if len(numbers) != self.name.count(self.separator) + 1:
            self.fail(f"{value!r} is not {self.name}, in whole numbers", param, ctx)
        return numbers


class Span(Numbers):
    def __init__(self) -> None:
        super().__init__("MIN:MAX", ":")

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, ...]:
        least, most = super().convert(value if ":" in value else f"{value}:{value}", param, ctx)
        if not 0 < least <= most:
            self.fail(f"{value!r} must be positive, with the least first", param, ctx)
        return least, most


def _set_verbosity(ctx: click.Context, param: click.Parameter, verbose: bool) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("Polygraphy").propagate = verbose
    logging.getLogger("partpaint").setLevel(logging.INFO if verbose else logging.WARNING)


model = click.option(
    "--model", type=PATH, help="An exported .onnx, or a built .cuda or .engine.  [default: the bundled model]"
)
backend = click.option("--backend", default="auto", help="auto, cpu, cuda, tensorrt or onnx-cuda.")
seed = click.option("--seed", type=COUNT, default=0, metavar="N", help="Each seed gives another fill.")
boxes = click.option("--box", "boxes", type=Numbers("X,Y,W,H", ","), multiple=True, help="Paint this box. Repeatable.")
label = click.option("--label", type=COUNT, metavar="N", help="Paint only this number of a label map.")
strip_metadata = click.option("--strip-metadata", is_flag=True, help="Keep only colour and orientation.")
verbose = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_set_verbosity,
    help="Say which backend runs, and why.",
)
