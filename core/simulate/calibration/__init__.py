"""Fits the replayed machine to the recorded waits, and grades the fit."""
