"""Statistics that core and the methods share."""
