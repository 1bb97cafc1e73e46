"""The gamma band: the Compton edges of known lines, over a free continuum."""
