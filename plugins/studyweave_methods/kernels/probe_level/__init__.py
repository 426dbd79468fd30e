"""Background, normalization and models for the probes of Affymetrix arrays."""
