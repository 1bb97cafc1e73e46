"""From any input to a measurement, through the reduction and the coincidences."""
