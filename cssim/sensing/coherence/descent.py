"""The best M rows for a dictionary, by descent on the coherence of the projected atoms."""

import math
from typing import Literal

import numpy as np

from cssim.core.linalg import squared_norms, trace_of
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array
from cssim.sensing.coherence.atom_space import AtomSpace, distinct_atoms
from cssim.sensing.coherence.lbfgs import Minimum, minimise
from cssim.sensing.coherence.measure import coherence, welch_bound
from cssim.sensing.coherence.objectives import MeanModulus, NormAndNoise, PowerNorm

Criterion = Literal["recovery", "mutual", "average"]

#: The largest modulus is approached through p = 4, 18, 66, 258, 1026 and 4098. Each stage is given
#: as `PowerNorm`'s squarings and the most steps.
_STAGES = ((0, 150), (3, 200), (5, 200), (7, 250), (9, 200), (11, 100))
#: The most steps of one descent under the other two criteria.
_RECOVERY_STEPS = 300
_AVERAGE_STEPS = 150
#: Small problems get as many starts as take about this many multiply-adds in a step.
_WORK_FOR_STARTS = 1e5
#: The most starts. Those for "mutual" find the best known line packings that the tests list.
_MOST_STARTS = {"mutual": 36, "recovery": 4, "average": 4}
#: The weight of the penalty on projected atoms of uneven length, and that for the mean modulus.
_EVENNESS = 2e-4
_EVENNESS_FOR_AVERAGE = 4e-3
#: An atom is too faint against noise if its projected length is below this share of the typical.
_FAINT = 0.28
#: A dictionary is coherent if two of its atoms share over half of their energy, beyond rounding.
_COHERENT = 0.51
#: The most noise gain, as a multiple of that of Gaussian rows, that the 4-norm alone may bring.
_MOST_GAIN = 10
#: Weights of the noise gain beside the 4-norm, tried until it is below that of Gaussian rows.
_NOISE_WEIGHTS = (0.1, 0.16, 0.25)
#: The descent aims this far below its target, to be clear of the error of single precision.
_TARGET_MARGIN = 1e-5


@serial_blas()
def descend(
    atoms: Array,
    M: int,
    criterion: Criterion,
    rng: np.random.Generator,
    start: Array | None = None,
    target: float | None = None,
) -> Array:
    """Find M rows under which a dictionary's atoms stay unlike each other.

    Parameters
    ----------
    atoms : ndarray of shape (K, N)
        Real or complex atoms of any length. Zero and repeated ones are ignored.
    M : int
        The number of rows, at most N.
    criterion : {"recovery", "mutual", "average"}
        Minimise the 4-norm of the inner products between normalised projected atoms, their
        largest modulus through ever higher norms, or their mean modulus.
    rng : Generator
        Draws the starts. Small problems, which have many local minima, get several.
    start : ndarray of shape (rows, N), optional
        A design to start from; if it has more than M rows, its M principal ones.
    target : float, optional
        Stop as soon as the mutual coherence is at most this.

    Returns
    -------
    ndarray of shape (M, N)
        A local minimum, scaled so that the projected unit atoms have a mean square length of 1.
    """
    distinct = distinct_atoms(atoms)
    space = AtomSpace(distinct)
    K = len(distinct)
    m = min(M, space.rank)
    if m == K:  # The atoms are independent, so they can be made orthogonal.
        return space.design(np.eye(K), M)

    Q = space.basis.astype(np.complex64 if space.is_complex else np.float32)
    n_starts = int(np.clip(_WORK_FOR_STARTS / (K * K * m), 1, _MOST_STARTS[criterion]))
    starts = [space.random(m, rng) for _ in range(n_starts)]
    if start is not None:
        # The given design's principal rows keep 1% of the random start, to leave any saddle point.
        left, values, _ = np.linalg.svd(space.factor(start), full_matrices=False)
        starts[0] *= 0.01 * values[0] / np.linalg.norm(starts[0], 2)
        starts[0][:, : len(values)] += (left * values)[:, :m]
    starts = [_normalised(Q, W) for W in starts]
    aim = -math.inf if target is None else target - _TARGET_MARGIN

    if criterion == "mutual":
        W = _least_mutual(Q, starts, aim)
    elif criterion == "average":
        W = _least_average(Q, starts, aim)
    else:
        is_coherent = coherence(distinct.T).mutual ** 2 > _COHERENT
        gaussian_gain = atoms.shape[1] * m / max(m - 2, 1)
        W = _best_for_recovery(Q, space.singular_values, starts, aim, is_coherent, gaussian_gain)
    return space.design(W.astype(space.basis.dtype), M)


def _normalised(Q: Array, W: Array) -> Array:
    """Scale a factor so that the projected atoms have a mean square length of 1."""
    return (W * (len(Q) ** 0.5 / np.linalg.norm(W))).astype(Q.dtype, order="C")


def _best_for_recovery(
    Q: Array,
    singular_values: Array,
    starts: list[Array],
    target: float,
    is_coherent: bool,
    gaussian_gain: float,
) -> Array:
    """Minimise the 4-norm, and with it the noise gain where that would be high.

    Projected atoms of uneven length help recovery a little, so they are allowed. But in a coherent
    dictionary the descent would make whole families of atoms faint, and in any dictionary it would
    amplify a direction that the atoms barely use. Noise would then spoil recovery.
    """

    def noise_gain(W: Array) -> float:
        power = trace_of(W / singular_values[:, None])
        return power * np.mean(1 / (squared_norms(Q @ W) + 1e-12))

    if not is_coherent:
        W = _minima(PowerNorm(Q, 0, _EVENNESS), starts, _RECOVERY_STEPS, target)[0].W
        squares = squared_norms(Q @ W)
        none_faint = squares.min() >= _FAINT**2 * squares.mean()
        if none_faint and noise_gain(W) <= _MOST_GAIN * gaussian_gain:
            return W

    first, *heavier = (
        NormAndNoise(Q, singular_values, weight, _EVENNESS) for weight in _NOISE_WEIGHTS
    )
    # Start with little weight on the weak directions, where it would cost most power.
    damping = first.preconditioner(starts[0].shape[1])[:, None]
    damped = [_normalised(Q, damping * W) for W in starts]
    W = _minima(first, damped, _RECOVERY_STEPS, target)[0].W
    for objective in heavier:
        if noise_gain(W) > gaussian_gain:
            W = minimise(objective, W, _RECOVERY_STEPS, target).W
    return W


def _least_mutual(Q: Array, starts: list[Array], target: float) -> Array:
    """Raise p by stages, and keep the better half of the factors after each.

    Two thirds of the starts skip the 4-norm, whose minimum can lie far from the best packing.
    """
    (squarings, steps), *later_stages = _STAGES
    n_early = math.ceil(len(starts) / 3)
    best = _minima(PowerNorm(Q, squarings, _EVENNESS), starts[:n_early], steps, target)
    waiting = starts[n_early:]
    for squarings, steps in later_stages:
        if best[0].on_target:
            break
        factors = [minimum.W for minimum in best] + waiting
        waiting = []
        minima = _minima(PowerNorm(Q, squarings, _EVENNESS), factors, steps, target)
        best = minima[: math.ceil(len(factors) / 2)]
    return best[0].W


def _least_average(Q: Array, starts: list[Array], target: float) -> Array:
    """Minimise the mean modulus, smoothed first by the Welch bound and then by a fifth of it."""
    welch = welch_bound(starts[0].shape[1], len(Q))
    coarse = MeanModulus(Q, welch, _EVENNESS_FOR_AVERAGE)
    fine = MeanModulus(Q, welch / 5, _EVENNESS_FOR_AVERAGE)
    W = _minima(coarse, starts, _AVERAGE_STEPS, target)[0].W
    return minimise(fine, W, _AVERAGE_STEPS, target).W


def _minima(objective: PowerNorm, starts: list[Array], steps: int, target: float) -> list[Minimum]:
    """Descend from each start, and return the different minima, best first.

    Minima whose values agree to three decimals count as one. The first that is on target is
    returned alone.
    """
    reached = []
    for W in starts:
        minimum = minimise(objective, W, steps, target)
        if minimum.on_target:
            return [minimum]
        reached.append(minimum)
    different: dict[float, Minimum] = {}
    for minimum in sorted(reached, key=lambda minimum: minimum.value):
        different.setdefault(round(minimum.value, 3), minimum)
    return list(different.values())
