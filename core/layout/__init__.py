"""Qt-free layout of forest figures, and generation of their drawing primitives (marks) for a viewport."""
