"""Why the model predicts what it does for one job."""
