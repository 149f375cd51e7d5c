"""The forms of text other than a table of jobs. Each module here has a `FORM`, and is found without being listed."""
