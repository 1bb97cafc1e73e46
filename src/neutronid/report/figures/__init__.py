"""The style of all figures, and the drawing that is too long or too shared for one section."""
