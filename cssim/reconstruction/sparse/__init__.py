"""Recovery of signals that are sparse in a dictionary."""
