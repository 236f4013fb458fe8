"""Finds what would give a repeat away. Pictures are thumbnails [H, W, 3] in 0 to 1."""
