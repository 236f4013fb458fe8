class GpuError(RuntimeError):
    """The GPU, its driver or TensorRT cannot do what was asked. The message is one line, for the user."""
