"""The agent that lets a live Slurm plan with predictions."""
