"""How long the jobs of each class run."""
