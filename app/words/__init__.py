"""Results in words, for pages, commands and reports alike. All of it is plain text."""
