"""How a channel changed during a run."""
