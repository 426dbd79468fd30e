"""The collection file: its keys, and drafting one from data files."""
