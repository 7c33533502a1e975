"""The best M rows for a dictionary, by descent on the coherence of the projected atoms."""

from typing import Literal, get_args

import numpy as np

from cssim.core.linalg import as_real, squared_norms, trace_of
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, check_choice
from cssim.sensing.coherence.atom_space import AtomSpace, distinct_atoms
from cssim.sensing.coherence.measure import coherence, welch_bound
from cssim.sensing.coherence.objectives import MeanModulus, NormAndNoise, PowerNorm
from cssim.sensing.optim._kernels import direction

Criterion = Literal["recovery", "mutual", "average"]

_MEMORY = 8
#: Squarings (p = 4, 18, 66, 258, 1026, 4098) and the most steps at each.
_LADDER = ((0, 150), (3, 200), (5, 200), (7, 250), (9, 200), (11, 100))
#: Weights of the penalty on projected atoms of uneven length.
_LIGHT, _FIRM = 2e-4, 4e-3
#: The share of the typical projected length below which an atom drowns in noise.
_FAINT = 0.28
#: A dictionary is coherent if two of its atoms share more than this much of their energy.
_COHERENT = 0.51
#: Weights of the noise gain beside the 4-norm, tried until it is below that of Gaussian rows.
_NOISE = 0.1, 0.16, 0.25
#: The most noise gain, over that of Gaussian rows, that the 4-norm alone may bring.
_LOUD = 10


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
    check_choice(criterion, "criterion", get_args(Criterion))
    distinct = distinct_atoms(atoms)
    space = AtomSpace(distinct)
    K, m = len(space.basis), min(M, space.rank)
    if m == K:  # independent atoms, which can be made orthogonal
        return space.design(np.eye(K), M)
    Q = space.basis.astype(np.complex64 if space.is_complex else np.float32)
    count = int(np.clip(1e5 / (K * K * m), 1, 36 if criterion == "mutual" else 4))
    starts = [space.random(m, rng) for _ in range(count)]
    if start is not None:
        left, values, _ = np.linalg.svd(space.factor(start), full_matrices=False)
        starts[0] *= 1e-2 * values[0] / np.linalg.norm(starts[0], 2)  # off any saddle point
        starts[0][:, : len(values)] += (left * values)[:, :m]
    factors = [_normalised(Q, W) for W in starts]
    goal = -1.0 if target is None else target - 1e-5  # clear of single precision's error
    if criterion == "mutual":
        W = _least_mutual(Q, factors, goal)
    elif criterion == "recovery":
        coherent = coherence(distinct.T).mutual ** 2 > _COHERENT
        usual = atoms.shape[1] * m / max(m - 2, 1)
        W = _best_for_recovery(Q, space.singular_values, factors, goal, coherent, usual)
    else:
        welch = welch_bound(m, K)
        W = _best(MeanModulus(Q, welch, _FIRM), factors, 150, goal, 1)[0][1]
        W = _minimise(MeanModulus(Q, welch / 5, _FIRM), W, 150, goal)[1]
    return space.design(W.astype(space.basis.dtype), M)


def _normalised(Q: Array, W: Array) -> Array:
    """Scale a factor so that the projected atoms have a mean square length of 1."""
    return (W * (len(Q) ** 0.5 / np.linalg.norm(W))).astype(Q.dtype, order="C")


def _best_for_recovery(
    Q: Array, strengths: Array, factors: list[Array], goal: float, coherent: bool, usual: float
) -> Array:
    """Minimise the 4-norm.

    Uneven projected atoms help recovery a little, so they are allowed. But in a coherent dictionary
    the descent would fade whole families of atoms away, and it would amplify any direction that
    the atoms barely use; then the noise gain is lowered with it, toward the `usual` one.
    """

    def gain(W: Array) -> float:
        return trace_of(W / strengths[:, None]) * np.mean(1 / (squared_norms(Q @ W) + 1e-12))

    if not coherent:
        W = _best(PowerNorm(Q, 0, _LIGHT), factors, 300, goal, 1)[0][1]
        squares = squared_norms(Q @ W)
        if squares.min() >= _FAINT**2 * squares.mean() and gain(W) <= _LOUD * usual:
            return W
    first, *firmer = (NormAndNoise(Q, strengths, weight, _LIGHT) for weight in _NOISE)
    quiet = [_normalised(Q, W * first.ease(W.shape[1])[:, None]) for W in factors]
    W = _best(first, quiet, 300, goal, 1)[0][1]
    for objective in firmer:
        if gain(W) > usual:
            W = _minimise(objective, W, 300, goal)[1]
    return W


def _least_mutual(Q: Array, factors: list[Array], goal: float) -> Array:
    """Raise p by steps, keeping the better starts.

    Two thirds of them skip the 4-norm, whose minimum can lie in another basin than the best one.
    """
    (squarings, steps), *higher = _LADDER
    eased = -(-len(factors) // 3)
    best = _best(PowerNorm(Q, squarings, _LIGHT), factors[:eased], steps, goal, eased)
    waiting = factors[eased:]
    for squarings, steps in higher:
        if best[0][0] > -np.inf:
            objective = PowerNorm(Q, squarings, _LIGHT)
            factors, waiting = [W for _, W in best] + waiting, []
            best = _best(objective, factors, steps, goal, -(-len(factors) // 2))
    return best[0][1]


def _best(
    objective: PowerNorm, factors: list[Array], steps: int, goal: float, keep: int
) -> list[tuple[float, Array]]:
    """Minimise from each factor; return the `keep` best values and factors, unlike each other."""
    reached = []
    for W in factors:
        reached.append(_minimise(objective, W, steps, goal))
        if reached[-1][0] == -np.inf:
            return reached[-1:]
    distinct = {round(value, 3): (value, W) for value, W in sorted(reached, key=lambda p: -p[0])}
    return list(distinct.values())[::-1][:keep]


def _minimise(objective: PowerNorm, W: Array, steps: int, goal: float) -> tuple[float, Array]:
    """Run L-BFGS with backtracking; the value is -inf once the mutual coherence meets `goal`."""

    def evaluate(w: Array) -> tuple[float, Array]:
        value, gradient = objective(w.view(W.dtype).reshape(W.shape))
        return -np.inf if objective.mutual <= goal else value, as_real(gradient).reshape(-1)

    w = as_real(W).reshape(-1)
    value, gradient = evaluate(w)
    first_step = np.linalg.norm(w) / (objective.p * 4 * np.linalg.norm(gradient) + 1e-9)
    metric = np.repeat(first_step * objective.ease(W.shape[1]), len(w) // len(W)).astype(w.dtype)
    moves, changes = np.empty((2, _MEMORY, len(w)), w.dtype)
    curvature, history = np.zeros(_MEMORY), [value]
    for count in range(steps if value > -np.inf else 0):
        move = direction(gradient, metric, moves, changes, curvature, count)
        slope = float(gradient @ move)
        for _ in range(12):
            trial = w + move
            new_value, new_gradient = evaluate(trial)
            if new_value <= value + 1e-4 * slope:
                break
            move, slope = move * 0.3, slope * 0.3
        else:
            break
        moves[count % _MEMORY], changes[count % _MEMORY] = move, gradient
        w, value, gradient = trial, new_value, new_gradient
        history.append(value)
        if value == -np.inf or (count >= 10 and history[-11] - value < 1e-5):
            break
    return value, w.view(W.dtype).reshape(W.shape)
