"""What judges a painting: loss terms, the critics that learn alongside it, and pretrained networks."""
