"""Importing, coverage and domain rules."""
