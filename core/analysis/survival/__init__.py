"""How long jobs last."""
