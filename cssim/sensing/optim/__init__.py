"""The optimisers that the learned designs share.

They work on a *factor* W of shape (r, M), which stands for the design ``P = W W^H`` in r
coordinates. Its columns become the M rows of the sensing matrix, and ``trace(P) = ||W||_F^2``.
"""
