"""Classifiers that use more of a pulse than one PSD value."""
