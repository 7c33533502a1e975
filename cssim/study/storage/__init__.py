"""The result store and the record of a run."""
