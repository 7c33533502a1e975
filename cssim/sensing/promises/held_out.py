"""A fit's own estimate of the share of new secants that it keeps within delta."""

from copy import copy

import numpy as np

from cssim.core.validation import Array, make_rng
from cssim.secants.candidates import Candidates
from cssim.secants.constraints import Constraints
from cssim.secants.pairs import sample_pairs
from cssim.secants.points import View
from cssim.secants.scan import Scanner
from cssim.signals.spare import spare_split

#: This share of the points is held back, but no more than the number after it.
_SPARE_SHARE = 0.1
_MOST_SPARE = 150
#: With fewer held-out secants than this, there is no estimate.
_FEWEST_SECANTS = 3
#: A fit is nearly done when no secant is outside by more than this share of the half-width.
#: At 0.5 the estimates were 10 to 30 points too low; a later release would cost more rounds.
_NEARLY_DONE = 0.2
#: The share of the training secants that counts as nearly all, and how many are sampled for it.
_NEARLY_ALL = 0.99
_SEEN_PAIRS = 3000
#: A secant that is this near a limit is on it, as far as a float32 factor can tell.
_ROUNDING = 1e-6


class _BlindScanner(Scanner):
    """A scanner that passes over all pairs with a hidden point, as NaN is never outside a limit."""

    def __init__(self, scanner: Scanner, hidden: Array) -> None:
        vars(self).update(vars(scanner))
        self._hidden = hidden

    def extremes(self, view: View, limits: Array, margin: float, clear: float, keep: int) -> Array:
        """Find the pairs of other points that are outside their limits, or nearly so."""
        blind = view._replace(Y=np.where(self._hidden[:, None], np.nan, view.Y))
        return super().extremes(blind, limits, margin, clear, keep)


class HoldingBack(Candidates):
    """Candidates that leave the secants of a few points free until the solver is nearly done.

    The factor at that moment is much like the final one, but has not seen those points. They then
    join the others, so the result covers every secant.

    Parameters
    ----------
    scanner, constraints, delta
        As for `Candidates`.
    stand_for_all : bool
        Whether the constraints are on all pairs or a uniform sample. The estimate is then of pairs
        of two new points, and otherwise of listed pairs with a new point.
    rng : numpy.random.Generator
        Chooses the points.

    Attributes
    ----------
    blind_factor : ndarray of shape (r, M)
        The last factor that was measured while the points were held back.
    """

    def __init__(
        self,
        scanner: Scanner,
        constraints: Constraints,
        delta: float,
        stand_for_all: bool,
        rng: np.random.Generator,
    ) -> None:
        self._hidden, self._held_out = _hold_back(scanner, constraints, stand_for_all, rng)
        self._is_holding = len(self._held_out.pairs) >= _FEWEST_SECANTS
        self._seeing_scanner = scanner
        self._has_scanned = False
        self._blind: HoldingBack | None = None
        blind_scanner = _BlindScanner(scanner, self._hidden)
        super().__init__(blind_scanner if self._is_holding else scanner, constraints, delta)

    def _prepare_pairs(self) -> None:
        super()._prepare_pairs()
        self._is_hidden = self._hidden[self.pairs].any(axis=1)
        self._blind_limits: Array | None = None

    @property
    def limits(self) -> Array:
        """The candidates' limits, as (2, S); infinite for the secants that are held back."""
        if not self._is_holding:
            return super().limits
        if self._blind_limits is None:
            self._blind_limits = np.where(self._is_hidden, [[-np.inf], [np.inf]], super().limits)
        return self._blind_limits

    def measure(self, W: Array) -> None:
        """Compute the candidates' ratios under an (r, M) factor."""
        super().measure(W)
        if self._is_holding:
            self.blind_factor = W

    def scan(self, W: Array, keep: int = 3) -> None:
        """Scan, and first release the points if it is time. That spares a scan of their own."""
        if self._has_scanned and self._is_nearly_done():
            self._release()
        super().scan(W, keep)
        self._has_scanned = True

    def best_scale(self) -> tuple[float, float]:
        """Release the points if it is time, so that no solver can finish without them."""
        if self._is_holding:
            is_feasible = super().best_scale()[1] <= 0
            if is_feasible or (not self._needs_scans and self._is_nearly_done()):
                self._release()
                self.scan(self.blind_factor)
        return super().best_scale()

    def _is_nearly_done(self) -> bool:
        allowed = _NEARLY_DONE * self.constraints.half_width(self.delta)
        return self._is_holding and self._blind is None and self.excess().max() < allowed

    def _release(self) -> None:
        self._blind = copy(self)
        self._blind._blind = self._blind
        self._blind.rounds_held = self.rounds_held.copy()
        self._is_holding = False
        self.scanner = self._seeing_scanner
        self.complete = not self._needs_scans

    def still_blind(self) -> "HoldingBack | None":
        """Return the candidates as they were before the release, which then never comes.

        Returns None if nothing was held back, or the solver stopped before it was nearly done.
        """
        return self._blind

    def share(self) -> float:
        """Return the share of the held-out secants that the `blind_factor` keeps within limits.

        At an optimum most secants can lie right on a limit, and an unfinished factor leaves them
        just outside, new and old alike. The last rounds mend that, so each limit is first moved to
        where nearly all the training secants meet it.
        """
        seen = self.constraints
        if seen.all_pairs:
            rng = make_rng(0, "probe")
            pairs = sample_pairs(len(self.frame), _SEEN_PAIRS, rng, seen.classes_to_separate)
            seen = seen.only(pairs[self.frame.differ(pairs)])
        is_seen = ~self._hidden[seen.pairs].any(axis=1)
        excesses = self._excesses(seen)[:, is_seen].clip(0)
        allowances = np.quantile(excesses, _NEARLY_ALL, axis=1) if is_seen.any() else np.zeros(2)
        return float((self._excesses(self._held_out) <= allowances[:, None]).all(axis=0).mean())

    def _excesses(self, listed: Constraints) -> Array:
        """Return how far listed secants are past their lower and their upper limits, as (2, S)."""
        if not len(listed.pairs):
            return np.empty((2, 0))
        secants = Candidates(self.scanner, listed, self.delta)
        secants.measure(self.blind_factor)
        return (secants.limits - secants.ratios) * [[1], [-1]] - _ROUNDING


def _hold_back(
    scanner: Scanner, constraints: Constraints, stand_for_all: bool, rng: np.random.Generator
) -> tuple[Array, Constraints]:
    """Return which points to hide, and the constraints on which to score the factor then."""
    frame = scanner.frame
    n = len(frame)
    fit, spare = spare_split(frame.X, min(int(_SPARE_SHARE * n), _MOST_SPARE), rng)
    # Windows that overlap a spare one are hidden too, though they are not scored.
    hidden = ~np.isin(np.arange(n), fit)
    if stand_for_all:
        pairs = spare[np.column_stack(np.triu_indices(len(spare), 1))]
        rules = constraints.general_rules(pairs)
    else:
        # A point that most pairs share, such as the origin of given secants, must stay.
        hidden &= np.bincount(constraints.pairs.ravel(), minlength=n) <= len(constraints.pairs) / 2
        rules = np.flatnonzero(np.isin(constraints.pairs, spare[hidden[spare]]).any(axis=1))
        pairs = constraints.pairs[rules]
    scored = frame.differ(pairs) & np.isfinite(constraints.bounds[rules]).any(axis=1)
    if not constraints.all_pairs and hidden[constraints.pairs].any(axis=1).mean() > 0.5:
        scored[:] = False  # Too little would be left to fit on.
    return hidden, constraints.only(pairs[scored], rules[scored])
