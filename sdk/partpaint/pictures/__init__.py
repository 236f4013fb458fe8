"""What users pass in: pictures and masks of every accepted kind, checked and made uniform."""
