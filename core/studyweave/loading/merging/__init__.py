"""Studies merged into one collection, and its way in and out of other tools."""
