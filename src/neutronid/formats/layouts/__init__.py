"""How events lie in a file's arrays, as the data themselves show."""
