"""Doing the work that a plan asks for, here or in other processes."""
