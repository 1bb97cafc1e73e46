"""Where the sources stand, from the cones of double scatters."""
