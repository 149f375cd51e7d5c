"""The runtime model: how good it is, and what it predicted for a job."""
