"""What a fit reached, recomputed from the matrix that it returns."""

from dataclasses import dataclass

import numpy as np

from cssim.core.validation import Array
from cssim.secants.constraints import NO_PAIRS, Constraints
from cssim.secants.pairs import sample_pairs
from cssim.secants.points import listed_ratios
from cssim.secants.scan import Scanner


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
        No design within the same limits has a smaller trace. None outside the convex programme.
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

    @property
    def gap(self) -> float | None:
        """How far the trace is above its lower bound, as a share of the bound."""
        return self.trace / self.lower_bound - 1 if self.lower_bound else None

    def __str__(self) -> str:
        worst = f"worst distortion {self.distortion:.6g} over {self.n_secants:,} secants"
        parts = [worst if self.coherence is None else f"mutual coherence {self.coherence:.6g}"]
        parts.append(f"trace {self.trace:.6g}")
        if self.gap is not None:
            parts.append(f"lower bound {self.lower_bound:.6g} (gap {self.gap:.3%})")
        if self.gain is not None:
            parts.append(f"noise gain {self.gain:.3g}")
        return f"{self.message}: {', '.join(parts)}"


def audit(
    scanner: Scanner,
    constraints: Constraints,
    Phi: Array,
    delta: float,
    suspects: Array = NO_PAIRS,
    enough: float = np.inf,
) -> tuple[float, float]:
    """Return the worst distortion, and the most by which any limit at `delta` is passed.

    Where all pairs are constrained, all are scanned. The worst of the `suspects` sets the level
    below which the scan need not look closely; if that is above `enough`, there is no scan.
    """
    frame, pairs, rules = scanner.frame, constraints.pairs, np.arange(len(constraints.pairs))
    view = frame.view(Phi)
    if constraints.every:
        sample = sample_pairs(len(frame), 1000, np.random.default_rng(0), constraints.separated)
        suspects = np.vstack([suspects, sample])
        ratios, general = listed_ratios(view, suspects), constraints.general_rules(suspects)
        errors = _excess(ratios, constraints.bounds[general])
        level, bounds = errors.max(), constraints.bounds[-2:]
        found = suspects[[errors.argmax()]]
        if level <= enough:
            margin = min(-level, 1e20)
            found = np.vstack([found, scanner.extremes(view, bounds, margin, margin, 1)])
        pairs, rules = np.vstack([pairs, found]), np.r_[rules, constraints.general_rules(found)]
    ratios, limits = listed_ratios(view, pairs), constraints.limits(delta, rules)
    errors = _excess(ratios, np.where(np.isfinite(limits), 1.0, limits))
    return max(float(errors.max()), 0.0), float(_excess(ratios, limits).max())


def _excess(ratios: Array, limits: Array) -> Array:
    """Return how far each ratio is outside its limits; -inf for identical points."""
    excess = np.maximum(limits[:, 0] - ratios, ratios - limits[:, 1])
    return np.where(np.isnan(excess), -np.inf, excess)
