"""Who is asking, what they may see, and whose names are erased."""
