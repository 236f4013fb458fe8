"""Pictures and masks on disk."""
