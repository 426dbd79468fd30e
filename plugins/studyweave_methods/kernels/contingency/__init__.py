"""Rank groups, and the tests of their tables against class."""
