"""The CUDA driver API, over emulated memory and streams."""
