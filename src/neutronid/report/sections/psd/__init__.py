"""The tables and figures of pulse-shape classifiers."""
