"""The workspace of Dollo models."""
