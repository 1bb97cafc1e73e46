"""Templates of candidate sources, measured or from physics."""
