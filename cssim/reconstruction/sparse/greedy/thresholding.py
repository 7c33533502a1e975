"""Keeping the largest entries of a vector, for the solvers' forms for operators."""

import numpy as np

from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import ZERO


def largest(values: Array, count: int) -> Array:
    """Return the indices of the `count` entries of largest modulus, without any that are zero."""
    sizes = np.abs(values)
    first = max(len(values) - count, 0)
    top = np.argpartition(sizes, min(first, len(values) - 1))[first:]
    return top[sizes[top] > ZERO]


def prune(x: Array, count: int) -> Array:
    """Return x with all but its `count` largest entries set to zero."""
    top = largest(x, count)
    pruned = np.zeros_like(x)
    pruned[top] = x[top]
    return pruned
