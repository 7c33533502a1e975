"""Secant-avoidance projection, which stands for the Whitney reduction network."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, Share, Whole
from cssim.core.leading import leading_axes
from cssim.core.linalg import complete_rows, fix_phases, squared_norms
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.secants.candidates import Candidates
from cssim.secants.constraints import Constraints
from cssim.secants.frame import Frame
from cssim.secants.graph import Graph, secant_moment
from cssim.secants.pairs import sample_pairs
from cssim.secants.points import squared_distances
from cssim.secants.scan import Scanner
from cssim.sensing.base import PreparedDesigner, Rows
from cssim.sensing.baselines._avoidance_kernels import update_ratios

#: All pairs are scanned once in this many shifts. In between, only the shortest found are watched.
_SHIFTS_A_SCAN = 100
#: Of more points than this, only this many secants are watched, which bounds the cost of a shift.
_WATCHED = 500
#: A scan aims to find about this many of the shortest secants.
_FOUND_A_SCAN = 3000
#: The start is PCA on at most this many secants.
_START_PAIRS = 100_000


@register("designer", "secant_avoidance")
class SecantAvoidance(PreparedDesigner):
    """Orthogonal rows, turned step by step toward the secant that they shrink most.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N, or the number of training signals if that is less.
    n_steps : int
        The number of shifts.
    step : float
        The size alpha of the first shifts, which falls to a tenth by the last.
    rescale : bool
        Scale the rows so that the least and the greatest ``||Phi v||^2`` are equally far from 1,
        which gives the least worst distortion. Otherwise they are orthonormal.

    Notes
    -----
    The start is PCA on secants. A shift finds the unit secant v with the shortest projection p,
    and replaces the direction of p by that of ``(1 - alpha) p + alpha (v - p)``. The projection
    whose shortest secant was longest is kept.

    References
    ----------
    Broomhead and Kirby, "The Whitney reduction network: a method for computing autoassociative
    graphs", Neural Computation 13, 2001.

    Examples
    --------
    >>> import cssim
    >>> X = cssim.Pulse().sample(40)
    >>> ours, pca = SecantAvoidance(n_components=6).fit(X), cssim.PCA(6).fit(X)
    >>> cssim.distortion(ours, X).worst < cssim.distortion(pca, X).worst
    True
    """

    is_iterative = True

    def __init__(
        self,
        n_components: Count | None = None,
        n_steps: Whole = 2000,
        step: Share = 0.1,
        rescale: bool = True,
    ) -> None:
        self.n_components = n_components
        self.n_steps = n_steps
        self.step = step
        self.rescale = rescale

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        if X.dtype.kind == "c":
            # Take out any phase that all secants share, so that complex units change nothing.
            X = fix_phases((X - X[0]).reshape(-1, 1)).reshape(X.shape)
        frame = Frame(X)
        distinct = frame.distinct
        pairs = distinct[sample_pairs(len(distinct), _START_PAIRS, make_rng(0, "probe"))]
        axes = leading_axes(secant_moment(frame, pairs))

        def rows(design: SecantAvoidance) -> Array:
            M = design._n_rows_for(X)
            W, least, greatest = design._avoid(frame, axes(M))
            scale = np.sqrt(2 / (least + greatest)) if design.rescale else 1.0
            return scale * complete_rows(frame.lift(W), M)

        return rows

    def _avoid(self, frame: Frame, W: Array) -> tuple[Array, float, float]:
        """Return the best orthonormal factor found, with its least and greatest ``||v W||^2``."""
        scanner = Scanner(frame, None)
        sizes = self.step * np.geomspace(1, 0.1, self.n_steps)
        best = W
        least = greatest = -np.inf
        for start in range(0, self.n_steps + _SHIFTS_A_SCAN, _SHIFTS_A_SCAN):
            found = _extremes(scanner, W)
            if found.ratios.min() > least:
                best = W
                least = float(found.ratios.min())
                greatest = float(found.ratios.max())
            if least > 1 - 1e-9:  # The rows span every secant, so there is nothing to gain.
                break
            pairs = found.pairs
            if len(frame) > _WATCHED:
                pairs = pairs[np.argsort(found.ratios, kind="stable")[:_WATCHED]]
            graph = Graph(frame, pairs, single=True)
            W = _shifted(graph, W, sizes[start : start + _SHIFTS_A_SCAN])
        return best, least, greatest


def _shifted(graph: Graph, W: Array, sizes: Array) -> Array:
    """Return a new factor, turned once for each of the `sizes` toward a graph's shortest secant."""
    # The shifts amplify any difference, so the last digits, which depend on the units, are dropped.
    Z = _rounded(graph.Z)
    W = np.linalg.qr(W.round(7))[0]
    Y = Z @ W
    edges = graph.edges.astype(int)
    lengths = squared_distances(Z, edges)
    ratios = squared_distances(Y, edges) / lengths
    shortest = ratios.argmin()
    for alpha in sizes:
        i, j = edges[shortest]
        secant = (Z[i] - Z[j]).conj()
        measured = (Y[i] - Y[j]).conj()
        projected_length = np.linalg.norm(measured)
        # `weights` combines the columns of W into the direction of the secant's projection.
        if projected_length**2 > 1e-18 * lengths[shortest]:
            weights = measured / projected_length
        else:  # The secant is not seen at all, so it replaces the last direction.
            weights = np.eye(len(measured))[-1]
        old = W @ weights
        new = (1 - 2 * alpha) * projected_length * old + alpha * secant
        change = new / np.linalg.norm(new) - old
        before = Y @ weights
        moved = Z @ change
        W += np.outer(change, weights.conj())
        Y += np.outer(moved, weights.conj())
        shortest = update_ratios(graph.edges, lengths, before, before + moved, ratios)
    return W


def _rounded(Z: Array) -> Array:
    """Return the rows in double precision, rounded to about a millionth of their lengths."""
    # The factor 1.3 keeps unit rows away from the step between two powers of two.
    scales = np.ldexp(1.0, np.frexp(1.3 * squared_norms(Z))[1] // 2)[:, None]
    return (Z / scales).round(6) * scales


def _extremes(scanner: Scanner, W: Array) -> Candidates:
    """Return the longest projected secant and many of the shortest, with their ratios.

    A sample of the pairs sets limits that only a few thousand pass, and a scan finds those.
    """
    all_pairs = Constraints.of_kind("all", None)
    sample = Candidates(scanner, all_pairs, 0.0)
    sample.measure(W)
    if sample.complete:
        return sample
    n_pairs = len(scanner.frame) ** 2 / 2
    share = min(0.5, _FOUND_A_SCAN / n_pairs)
    limits = np.quantile(sample.ratios, [[share, 1.0]] * 2)
    found = Candidates(scanner, replace(all_pairs, bounds=limits), 0.0)
    found.measure(W)
    found.scan(W)
    return found
