"""What a manager can vary, and what that does to the jobs."""
