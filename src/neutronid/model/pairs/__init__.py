"""The pairs and triples that a source gives in an array."""
