"""The generators in PyTorch, and their export to ONNX."""
