"""Signal models that are continuous functions of a few parameters."""
