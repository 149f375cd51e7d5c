"""The model of a job's runtime, memory and outcome: its features, training and evaluation."""
