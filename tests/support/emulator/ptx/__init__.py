"""Executes PTX, with the threads of several blocks in lockstep as the lanes of NumPy arrays.

`arithmetic` defines what works on registers alone, and `native_instructions` binds the rest to `lanes.c`.
"""
