"""Each suite lists its cases: the same work, and who does it."""
