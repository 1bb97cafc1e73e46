"""What is said of pulse-shape classifiers."""
