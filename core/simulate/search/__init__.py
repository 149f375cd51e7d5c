"""Finds the best settings: by trying many, and by learning two queue orders."""
