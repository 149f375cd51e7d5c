"""Two periods, or two groups of jobs, compared like for like."""
