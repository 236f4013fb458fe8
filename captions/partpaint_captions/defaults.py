"""What the command line must show without loading any library."""

CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
PIPELINE = "stable-diffusion-v1-5/stable-diffusion-inpainting"
GUIDANCE = 5.0
STEPS = 25
STRENGTH = 0.75
