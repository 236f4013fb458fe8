"""What loading a captioner and a pipeline have in common."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import diffusers
import huggingface_hub.utils
import torch
import transformers

from partpaint.errors import PartPaintError, one_line


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def quieten() -> None:
    """For commands, whose stderr is for captions and errors. Downloads still show their progress."""
    for library in (transformers.logging, diffusers.utils.logging):
        library.set_verbosity_error()
        library.disable_progress_bar()
    warnings.filterwarnings("ignore", module="huggingface_hub|diffusers|transformers|peft")
    huggingface_hub.utils.enable_progress_bars()


@contextmanager
def loading(what: str, name: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # a wrong name or folder fails in any of several libraries, each in its own way
        raise PartPaintError(f"cannot load the {what} {name}: {one_line(error)}") from error
