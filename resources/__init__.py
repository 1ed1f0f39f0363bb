"""Icons, examples and JSON schemas."""
