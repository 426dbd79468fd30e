"""From a file's numbers to each sample's genes on a stored scale."""
