"""The Triton kernels. Only the compiler's processes import them.

Features are float16 with channels last. Masks, statistics and pictures are float32. Capitals are
compile-time constants. A `*_strides` tuple counts elements, in the order of its array's axes.
The compiler sets `OVERLAP`.
"""
