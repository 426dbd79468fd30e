"""A study's samples: their sheets, filters and outcomes."""
