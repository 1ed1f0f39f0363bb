"""Rendering of figures with Qt, shared by the window and all exports."""
