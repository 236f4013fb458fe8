"""The Triton kernels. They are imported only to be compiled, so a warm start never loads Triton.

Features are float16 with channels last. Masks, statistics and pictures are float32. Capitals are
compile-time constants. A `*_strides` tuple counts elements, in the order of its array's axes.
"""
