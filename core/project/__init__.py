"""Project files: inputs, settings, results and view, in one versioned JSON file."""
