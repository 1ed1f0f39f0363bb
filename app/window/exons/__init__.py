"""The wizard that builds an exon table."""
