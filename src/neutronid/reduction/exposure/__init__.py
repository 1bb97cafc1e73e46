"""The cells and the time that gave the counts."""
