"""From the ids in a file to gene names."""
