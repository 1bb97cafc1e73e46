"""A running verdict while the files grow."""
