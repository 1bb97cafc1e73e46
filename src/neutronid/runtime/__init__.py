"""Compiled kernels and their cache, executors, and output that is written whole or not at all."""
