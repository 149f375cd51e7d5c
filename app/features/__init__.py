"""One folder for each feature, with its view, charts, text, command and report."""
