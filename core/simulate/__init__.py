"""Replays of a workload under other limits and policies."""
