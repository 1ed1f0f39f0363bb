"""Whole genomes or transcriptomes with their orthogroups, as the families of one run."""
