"""The two generators, and the stages and layers that they share."""
