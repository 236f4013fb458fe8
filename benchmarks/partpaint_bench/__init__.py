"""Harnesses that measure partpaint."""
