"""Job scripts, and what to request in them."""
