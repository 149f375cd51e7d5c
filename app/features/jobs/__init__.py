"""Finding a job, and why it ended as it did."""
