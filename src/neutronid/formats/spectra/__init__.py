"""Files of binned values."""
