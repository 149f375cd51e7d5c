"""Getting data in: imports, uploads, sync and the demo."""
