"""The traces of oscilloscopes."""
