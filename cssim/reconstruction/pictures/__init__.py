"""Recovering a whole picture under a prior, from its blocks or from all of it at once."""
