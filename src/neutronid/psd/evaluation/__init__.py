"""How well classifiers do on labelled events."""
