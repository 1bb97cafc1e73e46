"""Templates from a detector's response and a source's spectrum."""
