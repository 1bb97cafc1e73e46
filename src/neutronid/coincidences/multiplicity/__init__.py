"""Pairs and triples of hits in any cells that share a clock, with their accidentals."""
