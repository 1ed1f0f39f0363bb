"""The dialog that imports a tree and an exon table as a family."""
