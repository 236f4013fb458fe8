"""`partpaint tune-captioner`."""

from pathlib import Path
from typing import Any

import click

from partpaint.cli import options
from partpaint.errors import needs_extra
from partpaint.guide import Guide


@click.command("tune-captioner", context_settings={"show_default": True})
@click.argument("photos", type=options.PATH)
@click.argument("captions", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The run's folder. One that is there resumes.")
@click.option("--captioner", default=Guide.captioner, metavar="NAME", help="The model to tune, by name or folder.")
@click.option("--steps", type=options.POSITIVE, default=1000, metavar="N", help="In all, counting those already done.")
@click.option("--batch", type=options.POSITIVE, default=8, metavar="N", help="Photos in a step.")
@click.option("--samples", type=click.IntRange(1, 64), default=4, metavar="N", help="Captions sampled for each photo.")
@click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), default=1e-4, metavar="R")
@click.option("--held-out", type=click.IntRange(min=2), default=200, metavar="N", help="Photos kept for scoring.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N")
def tune_captioner(photos: Path, captions: Path, output: Path, steps: int, **settings: Any) -> None:
    """Teach the captioner to describe a whole photo from a masked one.

    PHOTOS is a folder. CAPTIONS is a COCO .json, a Flickr8k.token.txt, or a CSV of names and captions.
    """
    from partpaint_captions.tuning.references import read_examples

    examples = read_examples(captions, photos)
    with needs_extra("captions"):
        from partpaint_captions.loading import quieten
        from partpaint_captions.tuning.self_critical import Settings, tune

    quieten()
    scores = tune(examples, output, steps, Settings(**settings))
    click.echo(
        f"CIDEr on {len(scores['captions'])} held-out masked photos: {scores['before']:.3f} before, "
        f"{scores['after']:.3f} after {scores['steps']} steps "
        f"(the change has a standard error of {scores['standard_error']:.3f})"
    )
    click.echo(f"Paint with it: --guided --captioner {output}")
