"""The `cuda` backend's runner: maps an exported graph onto a few fused kernels, in one arena of memory."""
