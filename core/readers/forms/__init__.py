"""A site's own forms of text. Each module here has a `FORM`, and is found without being listed."""
