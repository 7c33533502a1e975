"""Designs that are trained for a device or for a task."""
