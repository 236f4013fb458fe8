"""Memory, compilation and launches on a GPU, through the CUDA driver alone."""
