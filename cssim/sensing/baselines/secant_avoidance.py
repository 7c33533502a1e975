"""Secant-avoidance projection, which stands for the Whitney reduction network."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.leading import leading_axes
from cssim.core.linalg import complete_rows, fix_phases, squared_norms
from cssim.core.registry import register
from cssim.core.validation import Array, check_count, check_range
from cssim.secants.candidates import Candidates
from cssim.secants.constraints import Constraints
from cssim.secants.frame import Frame
from cssim.secants.graph import Graph, secant_moment
from cssim.secants.pairs import sample_pairs
from cssim.secants.points import squared_distances
from cssim.secants.scan import Scanner
from cssim.sensing.base import PreparedDesigner, Rows
from cssim.sensing.baselines._avoidance_kernels import shift

#: Shifts between two looks at all pairs; those in between look at the shortest found.
_ROUND = 100
#: With more points than this, they look at no more secants than this.
_WATCHED = 500


@register("designer", "secant_avoidance")
class SecantAvoidance(PreparedDesigner):
    """Orthogonal rows, turned step by step toward the secant that they shrink most.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    n_steps : int
        The number of shifts.
    step : float in (0, 1)
        The size alpha of the first shifts, which falls to a tenth by the last.
    rescale : bool
        Scale the rows so that the least and the greatest ``||Phi v||^2`` are equally far from 1,
        which gives the least worst distortion. Otherwise they are orthonormal.

    Notes
    -----
    The start is PCA on secants. A shift finds the unit secant v with the shortest projection p,
    and replaces the direction of p by that of ``(1 - alpha) p + alpha (v - p)``. The projection
    whose shortest secant was longest is kept.
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_steps: int = 2000,
        step: float = 0.1,
        rescale: bool = True,
    ) -> None:
        self.n_components = n_components
        self.n_steps = n_steps
        self.step = step
        self.rescale = rescale

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        super().check(N)
        check_count(self.n_steps, "n_steps", 0)
        check_range(self.step, "step", 0, 1)

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        if X.dtype.kind == "c":  # take out the phase that a complex unit would give every secant
            X = fix_phases((X - X[0]).reshape(-1, 1)).reshape(X.shape)
        frame = Frame(X)
        distinct = frame.distinct
        pairs = distinct[sample_pairs(len(distinct), 100_000, np.random.default_rng(0))]
        axes = leading_axes(secant_moment(frame, pairs))

        def rows(design: SecantAvoidance) -> Array:
            M = design._n_rows(X.shape[1])
            W, shortest, longest = design._avoid(frame, axes(M))
            scale = np.sqrt(2 / (shortest + longest)) if design.rescale else 1.0
            return scale * complete_rows(frame.lift(W), M)

        return rows

    def _avoid(self, frame: Frame, W: Array) -> tuple[Array, float, float]:
        """Return the best orthonormal factor on the way, with its least and greatest ratio."""
        scanner, best = Scanner(frame, None), (W, -1.0, 1.0)
        sizes = self.step * np.geomspace(1, 0.1, self.n_steps)
        for start in range(0, self.n_steps + _ROUND, _ROUND):
            candidates = _extremes(scanner, W)
            if candidates.ratios.min() > best[1]:
                best = W.copy(), float(candidates.ratios.min()), float(candidates.ratios.max())
            if best[1] > 1 - 1e-9:
                break
            pairs = candidates.pairs
            if len(frame) > _WATCHED:
                pairs = pairs[np.argsort(candidates.ratios, kind="stable")[:_WATCHED]]
            W = _shifted(Graph(frame, pairs, single=True), W, sizes[start : start + _ROUND])
        return best


def _shifted(graph: Graph, W: Array, sizes: Array) -> Array:
    """Return the factor after some shifts toward a graph's shortest secants.

    The shifts amplify any difference, so the digits that units would change are rounded off first.
    """
    grid = np.ldexp(1.0, np.frexp(1.3 * squared_norms(graph.Z))[1] // 2)[:, None]
    Z, W = (graph.Z / grid).round(6) * grid, np.ascontiguousarray(np.linalg.qr(W.round(7))[0])
    shift(Z, graph.edges, squared_distances(Z, graph.edges.astype(int)), Z @ W, W, sizes)
    return W


def _extremes(scanner: Scanner, W: Array) -> Candidates:
    """Return measured candidates with the longest secant and many of the shortest.

    A sample sets limits that a few thousand of all pairs pass, and a scan finds those.
    """
    every = Constraints.of_kind("all", None)
    sample = Candidates(scanner, every, 0.0)
    sample.measure(W)
    if sample.complete:
        return sample
    share = min(0.5, 6000 / len(scanner.frame) ** 2)
    limits = np.quantile(sample.ratios, [[share, 1.0]] * 2)
    candidates = Candidates(scanner, replace(every, bounds=limits), 0.0)
    candidates.measure(W)
    candidates.scan(W)
    return candidates
