"""The files that neutronid writes, and reads again."""
