"""The exported ONNX file: what it says about itself, and the forms that backends run it in."""
