"""Random matrices, which need no training signals."""
