"""Designs that keep the atoms of a dictionary apart."""
