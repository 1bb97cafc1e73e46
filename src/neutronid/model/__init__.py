"""From a scene to the counts that it is expected to give."""
