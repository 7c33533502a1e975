"""Basis pursuit and the lasso."""
