"""Tables of jobs, one row a job or step: their layouts, their fields and the spellings of their values."""
