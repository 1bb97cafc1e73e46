"""Peaks among time differences, and the offsets that they give."""
