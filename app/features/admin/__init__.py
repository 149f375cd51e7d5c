"""Backups, tokens, logins and erasure."""
