"""What a fit reached, recomputed from the matrix that it returns."""

import math
from dataclasses import dataclass

import numpy as np

from cssim.core.validation import Array, make_rng
from cssim.secants.constraints import GENERAL, Constraints
from cssim.secants.pairs import NO_PAIRS, sample_pairs
from cssim.secants.points import View, listed_ratios
from cssim.secants.scan import Scanner

#: An audit first measures this many random pairs. The scan can then pass over all that are better.
_FIRST_SAMPLE = 1000
#: Where a smaller share of held-out secants is within delta, a certificate says what to do.
_POOR_SHARE = 0.9


@dataclass(frozen=True)
class Certificate:
    """What a design is proven to do on its training secants.

    Attributes
    ----------
    distortion : float
        The worst ``| ||Phi v||^2 - 1 |`` over all requested secants, in float64. A side that is
        left free, as with directional pairs, does not count.
    trace : float
        ``||Phi||_F^2``, the objective and the design's gain on white noise.
    lower_bound : float or None
        No design within the same limits has a smaller trace. Only the convex programme has one.
    n_secants : int
        The number of secants that `distortion` covers.
    converged : bool
        Whether the fit reached all that it promises.
    message : str
        What was reached, or why not.
    delta : float or None
        The distortion that was asked for.
    gain : float or None
        Where rows were traded for trace: the trace over that of the design it started from.
    coherence : float or None
        For a dictionary, the mutual coherence of the projected atoms.
    n_iter : int
        Rounds of the solver.
    interrupted : bool
        Whether Ctrl-C stopped the fit.
    n_skipped : int
        Pairs of equal signals in different classes. No design can separate them, so they are left
        out.
    n_starts : int
        On a whole manifold nothing is proven: `distortion` is the worst that a search found, by
        climbing from this many secants. It is 0 for a data set.
    held_out : float or None
        In a fit to a delta on a data set, the estimated share of new secants that is within it.
    coverage : float or None
        The share of new secants that `cssim.smallest_design` promises. Then `held_out`,
        `distortion` and `n_secants` are about the signals on which that was calibrated.
    """

    distortion: float
    trace: float
    lower_bound: float | None
    n_secants: int
    converged: bool
    message: str = ""
    delta: float | None = None
    gain: float | None = None
    coherence: float | None = None
    n_iter: int = 0
    interrupted: bool = False
    n_skipped: int = 0
    n_starts: int = 0
    held_out: float | None = None
    coverage: float | None = None

    @property
    def gap(self) -> float | None:
        """How far the trace is above its lower bound, as a share of the bound."""
        return self.trace / self.lower_bound - 1 if self.lower_bound else None

    def __str__(self) -> str:
        worst = f"worst distortion {self.distortion:.6g} over {self.n_secants:,} secants"
        if self.n_starts:
            worst += f" in a search from {self.n_starts:,} starts"
        parts = [worst if self.coherence is None else f"mutual coherence {self.coherence:.6g}"]
        parts.append(f"trace {self.trace:.6g}")
        if self.gap is not None:
            parts.append(f"lower bound {self.lower_bound:.6g} (gap {self.gap:.3%})")
        if self.gain is not None:
            parts.append(f"noise gain {self.gain:.3g}")
        if self.n_skipped:
            pairs = "1 pair" if self.n_skipped == 1 else f"{self.n_skipped:,} pairs"
            parts.append(f"skipped {pairs} of equal signals in different classes")
        text = f"{self.message}: {', '.join(parts)}"
        if self.held_out is None:
            return text
        # Rounding down keeps a few misses from reading as 100%.
        text += f"; {math.floor(1000 * self.held_out) / 10:g}% of held-out secants within delta"
        if self.coverage is None and self.held_out < _POOR_SHARE:
            text += " (to promise a share, give coverage to smallest_design, or use --coverage)"
        return text


def audit(
    scanner: Scanner,
    constraints: Constraints,
    Phi: Array,
    delta: float,
    suspects: Array = NO_PAIRS,
    enough: float = np.inf,
) -> tuple[float, float]:
    """Return the worst distortion, and the most by which any limit at `delta` is passed.

    Where all pairs are constrained, all are scanned. The scan is quicker if the `suspects` include
    pairs that are nearly the worst. It is left out if a distortion above `enough` is found first.
    """
    view = scanner.frame.view(Phi)
    pairs = constraints.pairs
    rules = np.arange(len(pairs))
    if constraints.all_pairs:
        found = _worst_pairs(scanner, constraints, view, suspects, enough)
        pairs = np.vstack([pairs, found])
        rules = np.r_[rules, constraints.general_rules(found)]
    ratios = listed_ratios(view, pairs)
    limits = constraints.limits(delta, rules)
    # Distortion is the distance from 1, but only on a side that has a limit.
    distortions = _excess(ratios, np.where(np.isfinite(limits), 1.0, limits))
    return max(float(distortions.max()), 0.0), float(_excess(ratios, limits).max())


def _worst_pairs(
    scanner: Scanner, constraints: Constraints, view: View, suspects: Array, enough: float
) -> Array:
    """Return some pairs, among which is the worst under the general rules."""
    rng = make_rng(0, "probe")
    sample = sample_pairs(len(scanner.frame), _FIRST_SAMPLE, rng, constraints.classes_to_separate)
    suspects = np.vstack([suspects, sample])
    bounds = constraints.bounds[constraints.general_rules(suspects)]
    distortions = _excess(listed_ratios(view, suspects), bounds)
    worst_suspect = suspects[[distortions.argmax()]]
    if distortions.max() > enough:
        return worst_suspect
    # A negative margin lists only the pairs that are worse. It must be finite even if no suspect
    # has a secant.
    margin = min(-distortions.max(), 1e20)
    worse = scanner.extremes(view, constraints.bounds[GENERAL], margin, clear=margin, keep=1)
    return np.vstack([worst_suspect, worse])


def _excess(ratios: Array, limits: Array) -> Array:
    """Return how far each ratio is outside its limits, or minus infinity for equal points."""
    excess = np.maximum(limits[:, 0] - ratios, ratios - limits[:, 1])
    return np.where(np.isnan(excess), -np.inf, excess)
