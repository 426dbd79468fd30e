"""Load the studies that a collection file lists, and draft such a file from data files."""
