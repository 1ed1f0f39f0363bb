"""Sets of transcript forests with their events, tables and Newick, independent of the inference method."""
