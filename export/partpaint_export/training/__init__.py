"""`partpaint train`: one loop, two `recipes/`, and the run folder that it writes."""
