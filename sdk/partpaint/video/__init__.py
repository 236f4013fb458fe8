"""Paints frame after frame with a fill that holds still.

`stream` is what users call. It takes a small `view` of each frame, follows the camera's `motion`, and draws
the hole from a `plate` of what was seen or painted before. `fit` says how the plate must be lit and where it is
wrong, `repair` what to paint again, and `resampling` does the pixel work. Only `files` needs PyAV.
"""
