"""Figures, each drawn on given axes."""
