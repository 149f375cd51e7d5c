"""Runtime predictions from what is known at submission, and their explanations."""
