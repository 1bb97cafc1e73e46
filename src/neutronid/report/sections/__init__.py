"""Tables and figures of each kind of result."""
