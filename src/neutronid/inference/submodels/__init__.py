"""The sub-models of a fit: each set of sources in each state of the set-up, and their evidence."""
