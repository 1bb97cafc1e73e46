"""Bars that are read at both ends."""
