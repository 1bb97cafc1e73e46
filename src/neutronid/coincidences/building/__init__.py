"""From pulses to hits, and from hits to pairs."""
