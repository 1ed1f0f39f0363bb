"""Exon tables from annotations and sequences. docs/exons.md describes the method."""
