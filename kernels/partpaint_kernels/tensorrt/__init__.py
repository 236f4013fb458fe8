"""The PatchTransmit plugin, and building and running TensorRT engines."""
