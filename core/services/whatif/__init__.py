"""Replaying the workload under other settings, and searching for the best."""
