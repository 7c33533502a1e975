"""Priors of whole pictures: total variation, and a prior learned from patches."""
