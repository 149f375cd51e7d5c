"""The database, its migrations, and the files that are derived from it."""
