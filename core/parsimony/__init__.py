"""Most parsimonious transcript forests (Christinat & Moret 2012)."""
