"""Filling in the detector from a sample of the run."""
