"""One optimiser for any loss on a matrix, over whatever the hardware allows.

`optimise.optimise` is the entry, and `loss.Loss` is what it minimises. Entries that can be relaxed
are found by `descent`, and rows from a list by `choice`.
"""
