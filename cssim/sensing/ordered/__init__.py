"""Rows of a fast transform, taken in an order that favours the low frequencies."""
