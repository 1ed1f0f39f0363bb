"""Input parsing and output writing, independent of any analysis."""
