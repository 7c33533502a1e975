"""Exact nearest-neighbour search, and the continuous search of a manifold that starts from it."""
