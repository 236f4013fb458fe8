"""For applications that load engines in their own code."""

from typing import Any

from partpaint.errors import gpu_errors, needs_extra

__all__ = ["register_plugin"]


def register_plugin(trt: Any = None) -> None:
    """Registers the PatchTransmit plugin. Call it before `deserialize_cuda_engine`; calling again is harmless.

    Args:
        trt: the module to register with: `tensorrt` by default, or `tensorrt_lean`.
    """
    with gpu_errors():
        with needs_extra("tensorrt"):
            from partpaint_kernels.tensorrt import library, plugin

        plugin.register_plugin(trt or library.load())
