"""What a process works with: the home, its data, the cache and background tasks."""
