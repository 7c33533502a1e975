"""The inner loop of the mixture's posterior mean."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def add_estimates(
    readings: Array, probabilities: Array, analysis: Array, means: Array, synthesis: Array
) -> Array:
    """Return ``sum_k p[k, i] (means[k] + analysis[k] @ readings[i] @ synthesis[k])`` for each i.

    Most probabilities are zero, and those terms are skipped. The components are the outer loop, so
    each one's factors are read from memory once.
    """
    K, q, d = synthesis.shape
    n, width = readings.shape
    estimates = np.zeros((n, d), np.float32)
    latent = np.empty(q, np.float32)
    for k in range(K):
        for i in range(n):
            probability = probabilities[k, i]
            if probability == 0:
                continue
            for j in range(q):
                total = readings.dtype.type(0)
                for m in range(width):
                    total += analysis[k, j, m] * readings[i, m]
                latent[j] = probability * total
            for f in range(d):
                estimates[i, f] += probability * means[k, f]
            # Four factors at a time, as loading and storing the estimate is the main cost.
            for j in range(0, q - 3, 4):
                a, b, c, e = latent[j], latent[j + 1], latent[j + 2], latent[j + 3]
                for f in range(d):
                    estimates[i, f] += (
                        a * synthesis[k, j, f]
                        + b * synthesis[k, j + 1, f]
                        + c * synthesis[k, j + 2, f]
                        + e * synthesis[k, j + 3, f]
                    )
            for j in range(q - q % 4, q):
                a = latent[j]
                for f in range(d):
                    estimates[i, f] += a * synthesis[k, j, f]
    return estimates
