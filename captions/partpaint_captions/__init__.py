"""Caption-guided painting, and the tuning of its captioner. Needs the `captions` extra."""
