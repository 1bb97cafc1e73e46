"""Time of flight between two cells of an array."""
