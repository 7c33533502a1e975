"""Descent on a free matrix, or on relaxed patterns that are pushed toward true ones.

The steps are Adam's, with Nesterov's momentum, and shrink steadily to nothing. The constants
were chosen by matching NuMax's rows with signs on MNIST's training images.
"""

import math
from collections.abc import Iterator

import numpy as np

from cssim.acquisition.hardware.base import Relaxable
from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.sensing.optim.patterns.loss import Extras, Loss, Result, best_of, finish

#: The shares of the mean gradient and of its mean square that are kept from one step to the next.
_MOMENTUM = 0.8
_MEMORY = 0.95
#: At the last step, patterns are pushed toward their corners by this multiple of the first rate.
_LAST_PUSH = 0.8
#: A column's mean square gradient counts as at least this share of the average column's.
_QUIET_COLUMN = 1e-3
#: A free matrix is scored this many times in a descent, which ends after `_PATIENCE` scores in a
#: row that are no better than the best.
_CHECKS = 5
_PATIENCE = 3
#: Patterns are scored at these shares of a descent. Earlier they are too far from their corners.
_PATTERN_CHECKS = (0.6, 0.8, 1.0)
#: Progress is reported once in this many steps.
_REPORT_EVERY = 20


class Adam:
    """Steps against a gradient whose entries have a root mean square of about 1.

    Parameters
    ----------
    by_row, by_column : bool
        Share one scale along each row, or each column, or take the product of both. A scale for
        each entry would forget which entries of a row matter most. With neither, each has its own.
    """

    def __init__(self, by_row: bool = False, by_column: bool = False) -> None:
        self._by_row = by_row
        self._by_column = by_column
        self._count = 0
        self._mean: Array | float = 0.0
        self._squares: Array | float = 0.0
        self._column_squares: Array | float = 0.0

    def step(self, gradient: Array) -> Array:
        """Return the next step."""
        self._count += 1
        if self._by_column:
            columns = _MEMORY * self._column_squares + (np.abs(gradient) ** 2).mean(axis=0)
            self._column_squares = columns
            relative = columns / (columns.mean() or 1)
            gradient = gradient / np.sqrt(relative + _QUIET_COLUMN)
        squares = np.abs(gradient) ** 2
        if self._by_row:
            squares = squares.mean(axis=1, keepdims=True)
        self._squares = _MEMORY * self._squares + (1 - _MEMORY) * squares
        self._mean = _MOMENTUM * self._mean + (1 - _MOMENTUM) * gradient
        ahead = _MOMENTUM * self._mean + (1 - _MOMENTUM) * gradient
        sizes = np.sqrt(self._squares / (1 - _MEMORY**self._count))
        return ahead / -np.where(sizes > 0, sizes, 1)


def to_budget(Phi: Array) -> Array:
    """Return the multiple of a matrix that has ``||Phi||_F^2 = M``."""
    return Phi * (math.sqrt(len(Phi)) / (float(np.linalg.norm(Phi)) or 1))


def descend_freely(loss: Loss, start: Result, rng: np.random.Generator) -> Result:
    """Return the best matrix within the power budget that a descent meets, or else its start."""
    best = start
    checks_since_best = 0
    Phi = start.Phi
    extras = _ExtrasInTraining(loss, start.extras)
    adam = Adam(by_row=True)
    first_rate = loss.free_rate / math.sqrt(Phi.shape[1])
    checks = {math.ceil(loss.steps * (k + 1) / _CHECKS) for k in range(_CHECKS)}
    for step, remaining in _steps(loss):
        gradient = extras.gradient_in_matrix(Phi, step, remaining, rng)
        # The part along Phi would only change its size, which the budget fixes.
        gradient = gradient - Phi * (np.vdot(Phi, gradient).real / len(Phi))
        if np.isrealobj(Phi):
            gradient = gradient.real
        Phi = to_budget(Phi + first_rate * remaining * adam.step(gradient))
        if step + 1 in checks:
            result = finish(loss, Phi, 1.0, extras.values)
            checks_since_best = 0 if result.score < best.score else checks_since_best + 1
            best = best_of(best, result)
            if checks_since_best == _PATIENCE:
                break
    return best


def descend_on_patterns(
    loss: Loss,
    relaxed: Array,
    start_extras: Extras,
    hardware: Relaxable,
    scale: float,
    rng: np.random.Generator,
) -> Result:
    """Return the best true patterns that a descent from relaxed ones meets."""
    relaxed = relaxed.astype(np.float32 if loss.single else float)
    extras = _ExtrasInTraining(loss, start_extras)
    adam = Adam(by_row=True, by_column=True)
    checks = {math.ceil(share * loss.steps) for share in _PATTERN_CHECKS}
    results = []
    for step, remaining in _steps(loss):
        gradient = extras.gradient_in_matrix(scale * relaxed, step, remaining, rng)
        move = adam.step(gradient.real.astype(relaxed.dtype, copy=False))
        relaxed = relaxed + loss.rate * hardware.half_range * remaining * move
        relaxed = hardware.push(relaxed, _LAST_PUSH * loss.rate * (1 - remaining))
        if step + 1 in checks:
            results.append(finish(loss, hardware.round(relaxed), scale, extras.values))
    return best_of(*results)


def _steps(loss: Loss) -> Iterator[tuple[int, float]]:
    """Yield each step's number and the share of the descent that remains, and report progress."""
    for step in range(loss.steps):
        if step % _REPORT_EVERY == 0:
            logger.info("designing the rows: step %d of %d", step + 1, loss.steps)
        yield step, 1 - step / loss.steps


class _ExtrasInTraining:
    """The extras of a loss, which take their own step whenever the matrix's gradient is taken."""

    def __init__(self, loss: Loss, values: Extras) -> None:
        self.values = values
        self._loss = loss
        self._adams = {name: Adam() for name in loss.extra_rates}

    def gradient_in_matrix(
        self, Phi: Array, step: int, remaining: float, rng: np.random.Generator
    ) -> Array:
        loss = self._loss
        if step % loss.refresh_every == 0:
            self.values = loss.refresh(Phi, self.values)
        _, gradient, of_extras = loss.gradient(Phi, self.values, rng)
        # This makes a new dict of new arrays, as an earlier result may hold the old ones.
        self.values = self.values | {
            name: self.values[name] + rate * remaining * self._adams[name].step(of_extras[name])
            for name, rate in loss.extra_rates.items()
        }
        return gradient
