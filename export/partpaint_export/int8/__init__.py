"""Quantises an exported model to INT8, and leaves in float the layers that it would hurt."""
