"""A synthetic centre."""
