"""The form that the `cpu` backend runs a model in: features as matrices, with a row for each position.

ONNX Runtime's own convolution already runs near the processor's peak, so the only gain is in less arithmetic.
In this form a convolution is a gather and a few matrix products, which allows Winograd's algorithm, and lets
the last layers skip what is already known. `lowering` rewrites the graph, `bodies` has the new nodes, and
`tables` the indices that they gather by.
"""
