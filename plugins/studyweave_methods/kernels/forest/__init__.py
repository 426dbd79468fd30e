"""Breiman's random forest, for gene shaving and prediction."""
