"""Tables and records in text."""
