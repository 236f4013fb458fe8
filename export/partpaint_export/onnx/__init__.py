"""From a PyTorch generator to the self-describing ONNX file."""
