"""Raw Affymetrix arrays: CEL files, their CDF, and the summary of their probes."""
