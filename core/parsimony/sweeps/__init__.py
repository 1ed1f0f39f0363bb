"""Solves of one family over a grid of costs."""
