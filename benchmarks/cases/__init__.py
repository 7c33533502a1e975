"""The jobs of everything.py, one module a role."""
