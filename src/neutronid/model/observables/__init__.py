"""The kinds of evidence that a fit can use."""
