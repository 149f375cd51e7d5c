"""The command line, the server, charts and shared widgets."""
