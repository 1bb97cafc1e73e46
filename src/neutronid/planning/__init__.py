"""How long to count."""
