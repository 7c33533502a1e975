"""The optimisers that the learned designs share."""
