"""The processes that train together: those that torchrun started, or this one alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed

from partpaint.errors import PartPaintError


@contextmanager
def joined() -> Iterator[torch.device]:
    """Yields this process's device."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.index >= (count := torch.cuda.device_count()):
            raise PartPaintError(f"torchrun started more processes than the {count} GPUs here: lower --nproc-per-node")
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        yield device
        return
    # Decisions travel over gloo, so that they never wait for a GPU.
    distributed.init_process_group("gloo" if device.type == "cpu" else "cpu:gloo,cuda:nccl")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def cores() -> int:
    """This process's share of its machine."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return usable // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def mean(values: Tensor) -> Tensor:
    if size() > 1:
        distributed.all_reduce(values)
    return values / size()


def greatest(*values: float) -> list[float]:
    shared = torch.tensor(values, dtype=torch.float64)
    if size() > 1:
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return shared.tolist()


def agree_on(value: float) -> bool:
    most, negated_least = greatest(value, -value)
    return most == -negated_least
