"""Tables with a row for each event or coincidence."""
