"""`partpaint serve`."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from partpaint.cli import options
from partpaint.errors import needs_extra
from partpaint.server.limits import Limits

POSITIVE = click.FloatRange(0, 1e6, min_open=True)


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="Any address but a loopback one needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="0 takes a free one.")
@click.option("--token", envvar="PARTPAINT_TOKEN", show_envvar=True, help="What clients must send, to be served.")
@options.model
@options.backend
@click.option(
    "--max-megapixels", type=POSITIVE, default=Limits.max_megapixels, metavar="N",
    help="Refuse larger pictures, and hold no more than this decoded at one time.",
)  # fmt: skip
@click.option(
    "--max-cost", type=POSITIVE, default=Limits.max_cost, metavar="N",
    help="Refuse a painting that would take longer than N megapixels take the network.",
)  # fmt: skip
@click.option("--max-upload-mb", type=POSITIVE, default=Limits.max_upload_mb, metavar="N", help="Refuse larger ones.")
@click.option(
    "--buffer-mb", type=POSITIVE, default=Limits.buffer_mb, metavar="N",
    help="Answer 503 when uploads together hold more, or answers do.",
)  # fmt: skip
@click.option("--queue", type=options.COUNT, default=Limits.queue, metavar="N", help="Answer 503 when N requests wait.")
@click.option(
    "--workers", type=click.IntRange(1, 1024), metavar="N",
    help="Requests at work at one time.  [default: cores + 1, up to 8; 32 with a GPU]",
)  # fmt: skip
@click.option("--timeout", type=POSITIVE, default=Limits.timeout, metavar="SECONDS", help="Drop a stalled transfer.")
@click.option(
    "--grace", type=click.IntRange(0, 1_000_000), default=Limits.grace, metavar="SECONDS",
    help="After SIGTERM or Ctrl-C, give up the requests that have not finished by then.",
)  # fmt: skip
@options.verbose
def serve(host: str, port: int, token: str | None, model: Path | None, backend: str, **given: Any) -> None:
    """Paint over HTTP, and serve a page to paint on."""
    with needs_extra("serve"):
        from partpaint.server.app import create_app
        from partpaint.server.listening import address_of, listen, server_for
        from partpaint.server.traffic.workers import share_one_heap
    from partpaint.painter import Painter

    limits = Limits(**given)
    share_one_heap()
    # The server raises the signal again once its work is finished. A clean stop is no failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with (
        listen(host, port, token, limits.timeout) as listener,
        Painter(model, backend, max_megapixels=limits.max_megapixels) as painter,
        suppress(KeyboardInterrupt),
    ):
        server = server_for(create_app(painter, limits, token), limits)
        click.echo(f"partpaint is at {address_of(listener)} on the {painter.backend} backend. Ctrl-C stops it.")
        server.run([listener])
