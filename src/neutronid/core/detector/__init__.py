"""The values that describe a detector."""
