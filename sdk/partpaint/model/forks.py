"""A forked child inherits objects, but not the threads and GPU contexts that their destructors wait for."""

import ctypes
import os
import weakref
from typing import TypeVar

T = TypeVar("T")

_living: weakref.WeakSet[object] = weakref.WeakSet()


def freed_only_here(owner: T) -> T:
    """Has every forked child leak `owner`, whose memory it shares with this process anyway."""
    _living.add(owner)
    return owner


def _leak_all() -> None:
    for owner in _living:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # a global list would be freed when the child exits


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leak_all)
