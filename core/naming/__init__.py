"""Readable names for ancestors, exons and splicing events."""
