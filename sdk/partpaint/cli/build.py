"""`partpaint build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from partpaint.cli import options
from partpaint.errors import PartPaintError

if TYPE_CHECKING:
    from partpaint.model.file import Model

TENSORRT_OPTIONS = ("sizes", "batches", "precision", "plugin")


@click.command()
@click.argument("model", type=options.PATH, required=False)
@click.option("-o", "--output", type=options.PATH, required=True, help="The .cuda or .engine to write.")
@click.option("--backend", type=click.Choice(["cuda", "tensorrt"]), help="[default: as the output's name ends]")
@click.option(
    "--arch", "archs", type=options.POSITIVE, multiple=True, metavar="N",
    help="cuda: a compute capability, such as 87. Repeatable.  [default: this machine's GPU]",
)  # fmt: skip
@click.option("--sizes", type=options.Span(), help="tensorrt: window sides, in multiples of 64.  [default: 128:512]")
@click.option("--batches", type=options.Span(), default="1:4", show_default=True, help="tensorrt: windows in a run.")
@click.option(
    "--precision", type=click.Choice(["float16", "float32"]), default="float16", show_default=True, help="tensorrt."
)
@click.option(
    "--plugin/--no-plugin", default=None,
    help="tensorrt: without it, trtexec and C++ can load the engine.  [default: with it, except on TensorRT-RTX]",
)  # fmt: skip
@options.verbose
def build(model: Path | None, output: Path, backend: str | None, archs: tuple[int, ...], **tensorrt: Any) -> None:
    """Build an engine from MODEL, or from the bundled model. One for the cuda backend needs no GPU to build."""
    from partpaint.backends import ENGINE_SUFFIXES
    from partpaint.files.atomic import refuse_to_overwrite
    from partpaint.model import cuda_file
    from partpaint.model.file import Model

    refuse_to_overwrite([output], [model])
    suffixes = {"cuda": (cuda_file.SUFFIX,), "tensorrt": ENGINE_SUFFIXES}
    allowed = suffixes[backend] if backend else (*suffixes["cuda"], *ENGINE_SUFFIXES)
    if output.suffix.lower() not in allowed:
        raise PartPaintError(f"cannot write {output}: end its name in {' or '.join(allowed)}")
    if not cuda_file.is_one(output):
        if archs:
            raise PartPaintError("--arch is for the cuda backend: TensorRT builds for the GPU that it runs on")
        return _for_tensorrt(model, output, **tensorrt)
    for name in TENSORRT_OPTIONS:
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise PartPaintError(f"--{name} is for TensorRT: a .cuda file serves every size and batch, in float16")
    _for_cuda(Model.load(model), output, archs)


def _for_cuda(model: "Model", output: Path, archs: tuple[int, ...]) -> None:
    from partpaint.backends.cuda_build import build_kernels
    from partpaint.backends.devices import find_gpu
    from partpaint.files.atomic import replacing
    from partpaint.model import cuda_file

    if not archs:
        if (found := find_gpu()) is None:
            raise PartPaintError("there is no GPU here, so say which to build for, as in --arch 87 for a Jetson Orin")
        archs = (found.gpu.arch,)
    with replacing(output) as file:  # opened first, so that a bad path does not waste a build
        kernels = build_kernels(model, archs)
        cuda_file.write(file, model.proto.SerializeToString(), kernels)
    built = ", ".join(f"{len(each)} kernels for sm_{arch}" for arch, each in kernels.by_arch.items())
    click.echo(f"wrote {output}: {output.stat().st_size / 1e6:.0f} MB, with the weights and {built}")


def _for_tensorrt(
    model: Path | None, output: Path, sizes: tuple[int, int] | None, batches: tuple[int, int], precision: str,
    plugin: bool | None,
) -> None:  # fmt: skip
    from partpaint.backends.engine_options import EngineOptions
    from partpaint.files.atomic import replacing
    from partpaint.model.file import Model

    loaded, chosen = Model.load(model), EngineOptions(sizes, batches, precision == "float16", plugin)
    with replacing(output) as file:
        size = file.write(chosen.build(loaded))
    click.echo(
        f"wrote {output}: {size / 1e6:.0f} MB, {precision}, {'with' if chosen.uses_plugin() else 'without'} the plugin"
    )
    if model and model.resolve().parent != output.resolve().parent:
        click.echo(f"Keep {model.name} in the same folder: Painter checks the engine against it.")
