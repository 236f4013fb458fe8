"""What is minimised, and how: the paper's way and a fast one."""
