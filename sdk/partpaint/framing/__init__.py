"""Fits pictures of any size to the network, and brings its paintings back to full size.

`windows` decides where and at what scale to paint, `frame` prepares one window, and `host` does
the pixel work with `trend`, `sources` and `detail`.
`partpaint_kernels.framing` does the same on a GPU.
"""
