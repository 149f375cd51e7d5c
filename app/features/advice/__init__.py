"""What to request next time."""
