"""Training the model, judging it, and predicting with it."""
