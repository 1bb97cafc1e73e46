"""Training and comparing pulse-shape classifiers on a run."""
