"""One function a question or action, shared by pages and commands."""
