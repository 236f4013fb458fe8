"""The paper's ablations (tables 4 to 6). They train and evaluate in PyTorch, and are never deployed."""

BY_STAGE = {
    "restarting": ("no-noise", "plain-noise"),
    "repainting": ("no-repainting", "no-transfer", "no-reconstruction", "separate-norm", "joint-norm"),
    "refining": ("no-refining", "refine-first", "refine-middle", "l1-distance", "l2-distance", "attention"),
}
ABLATIONS = tuple(name for names in BY_STAGE.values() for name in names)
