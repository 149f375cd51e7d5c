"""A file or stream becomes attempts, steps and a report of what could not be read."""
