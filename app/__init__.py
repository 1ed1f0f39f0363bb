"""The window, figure painting and the command line."""
