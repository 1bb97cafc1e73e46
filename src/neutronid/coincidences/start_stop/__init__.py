"""Time of flight from a start detector."""
