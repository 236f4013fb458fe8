"""Trains the small network that finds what a panorama must not copy: `python -m partpaint_export.subjects`."""
