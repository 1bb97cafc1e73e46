"""Passing every event through the fitted detector."""
