"""The workspace of transcript forests."""
