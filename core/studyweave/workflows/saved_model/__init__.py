"""The commands that start from a saved model."""
