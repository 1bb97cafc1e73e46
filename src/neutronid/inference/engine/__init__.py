"""The evidence of one model: its density, its modes and its integral."""
