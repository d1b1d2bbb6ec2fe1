"""What a model is shown of the log."""
