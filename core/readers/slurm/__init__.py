"""What Slurm's commands print, other than sacct's tables."""
