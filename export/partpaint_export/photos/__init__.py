"""Folders of photos as training and evaluation read them, and the sheets that show their results."""
