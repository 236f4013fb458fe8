"""Compiles kernels to machine code, with no GPU. Only the processes of `worker` ever import Triton."""
