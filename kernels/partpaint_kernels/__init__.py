"""GPU kernels, and what launches them. Nothing here imports torch or the SDK."""
