"""The browser of a batch run."""
