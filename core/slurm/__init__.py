"""All that calls a live Slurm."""
