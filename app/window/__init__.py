"""The desktop application: a main window that holds one workspace for each kind of analysis."""
