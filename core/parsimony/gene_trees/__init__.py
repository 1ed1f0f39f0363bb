"""Tests and rankings of gene trees by parsimony cost."""
