"""Families drawn from the two-level model, with their true forests."""
