"""Many families in one run, on local cores or on a cluster. docs/batch.md describes it."""
