"""The ways in which real counts may differ from their templates."""
