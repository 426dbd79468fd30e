"""Ranks and quantiles of each sample's values."""
