"""The search of a manifold for the secants that a matrix distorts most."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import as_real, real_form, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.secants.constraints import BETWEEN, GENERAL, WITHIN, Constraints
from cssim.secants.frame import Frame
from cssim.secants.points import listed_ratios, squared_distances
from cssim.secants.scan import Scanner
from cssim.sensing.promises.atlas import Atlas

#: The limits on the number of points in the lattice, all of whose pairs are scanned.
_FEWEST_POINTS = 500
_MOST_POINTS = 10_000
#: A larger lattice than this is scanned less often, in proportion. A scan lists the pairs above
#: this share of the worst distortion in the clouds.
_POINTS_FOR_EVERY_SEARCH = 1500
_SCAN_SHARE = 0.7
#: A thorough search takes at least this many starts from the lattice for each of its points.
_STARTS_PER_POINT = 0.3
#: The number of places that are moved to kinks at first, times the square of d.
_FIRST_KINKS = 300
#: The points in a cloud.
_CLOUD = 6
#: The radii of random clouds, in units of the signals' spread, are uniform in the logarithm between
#: these. So is the distance from a kink to its cloud, and that cloud's radius as a share of it:
#: some clouds straddle the kink, and others hold the tangents on one side.
_RADII = (1e-2, 0.5)
_KINK_OFFSETS = (2e-5, 0.02)
_KINK_RADII = (0.1, 5.0)
#: Random places reach this share of a range beyond each edge, so that some land on it.
_OVERHANG = 0.03
#: The longest random shift of a secant, in the same units. Half the shifts also move each end by a
#: share of the secant's length that is between the limits after it.
_LONGEST_SHIFT = 0.1
_TURNS = (0.01, 0.5)
#: A secant is short below this length. Then this share of its random moves contract it instead, to
#: the last share of its length.
_SHORT = 0.3
_CONTRACTING = 0.3
_CONTRACTED = 0.2
#: A climb's first damping, and the factors on it after a step that succeeds and one that fails.
_FIRST_DAMPING = 2.0
_AFTER_SUCCESS = 0.5
_AFTER_FAILURE = 5.0
#: While secants are this many times their limit, a quick search need not climb to find enough.
_FAR_OUTSIDE = 1.5
#: The steps in each stage of a search.
_QUICK_STAGES = (1, 3)
_THOROUGH_STAGES = (1, 3, 6, 12)
#: A thread works on signals of about this many entries at a time, which fit its cache.
_BLOCK_ENTRIES = 2**16


class Secants(NamedTuple):
    """Secants of a manifold, each with the side on which it is watched.

    Attributes
    ----------
    ends : ndarray of shape (S, 2, 1 + d)
        Places in an `Atlas`.
    sides : ndarray of shape (S,)
        1 if the ratio ``||Phi v||^2`` is to be driven up, and -1 if down.
    distortions : ndarray of shape (S,)
        ``side * (ratio - 1)``, or minus infinity where the ends are too close for a secant.
    """

    ends: Array
    sides: Array
    distortions: Array

    def at(self, index: Array | slice) -> "Secants":
        """Return some of the secants."""
        return Secants(*(values[index] for values in self))

    def worst(self, count: int) -> "Secants":
        """Return the `count` secants of the largest distortion, largest first."""
        return self.at(np.argsort(-self.distortions, kind="stable")[:count])


def join(parts: list[Secants]) -> Secants:
    """Return several sets of secants as one."""
    return Secants(*map(np.concatenate, zip(*parts, strict=True)))


def check_kind(kind: Any, classes: Array) -> None:
    """Refuse a kind of pairs that manifolds of these classes do not have."""
    if not isinstance(kind, str) or kind not in ("all", "inter-class", "directional"):
        raise InputError('on a whole manifold, pairs must be "all", "inter-class" or "directional"')
    if kind != "all" and not classes.any():
        raise InputError(f"pairs={kind!r} needs two classes: give a Union of manifolds")


class SecantSearch:
    """Finds local maxima of the distortion over pairs of places.

    A search starts from the worst secants of a lattice, and of small clouds of points at every
    scale, and moves their ends uphill. Tangents are the limit of short secants, so they need no
    search of their own.

    Parameters
    ----------
    atlas : Atlas
    kind : {"all", "inter-class", "directional"}
        The pairs, as for `cssim.NuMax`.
    rng : numpy.random.Generator
    least_points : int
        The lattice has at least this many points, up to a limit.

    Attributes
    ----------
    constraints : Constraints
        Holds the limits within a class and between two.
    frame : Frame
        The signals of the lattice.
    n_starts, n_secants : int
        How many climbs have begun, and how many secants have been measured, since `use`.
    """

    def __init__(
        self, atlas: Atlas, kind: Any, rng: np.random.Generator, least_points: int = 0
    ) -> None:
        check_kind(kind, atlas.classes)
        self.atlas = atlas
        self.constraints = Constraints.of_kind(kind, None)
        self._rng = rng
        n = int(np.clip(max(atlas.size, least_points), _FEWEST_POINTS, _MOST_POINTS))
        self._lattice = atlas.lattice(n)
        self.frame = Frame(atlas.render(self._lattice))
        self._scanner = Scanner(self.frame, atlas.classes_at(self._lattice))
        self._searches_to_next_scan = 0.0
        self._kinks = self._lattice[:0]
        self._add_kinks(_FIRST_KINKS * atlas.d**2)

    def _add_kinks(self, count: int) -> None:
        found = self._in_blocks(self.atlas.kinks, self._random_places(count), 4)
        self._kinks = np.vstack([self._kinks, *found])

    def use(self, Phi: Array) -> None:
        """Begin a search under an (M, N) matrix."""
        self._Phi = Phi
        self._columns = np.ascontiguousarray(real_form(Phi, self.atlas.dtype.kind == "c").T)
        self.n_starts = 0
        self.n_secants = 0

    def rules(self, ends: Array) -> Array:
        """Return the rule of the `constraints` that each secant follows."""
        classes = self.atlas.classes_at(ends)
        return np.where(classes[:, 0] == classes[:, 1], WITHIN, BETWEEN)

    def ratios(self, ends: Array) -> Array:
        """Return ``||Phi v||^2`` for the unit secants between some ends; NaN if too short."""
        return self._ratios(as_real(self.atlas.differences(ends)))

    def _ratios(self, V: Array) -> Array:
        lengths = squared_norms(V)
        lengths[lengths < self.atlas.shortest**2] = np.nan
        return squared_norms(V @ self._columns) / lengths

    def _random_places(self, count: int) -> Array:
        places = self.atlas.random_places((count,), self._rng)
        return self.atlas.moved(places, 2 * _OVERHANG * (places[:, 1:] - 0.5))

    def _in_blocks(self, function: Callable[[Array], Any], items: Array, signals: int) -> list[Any]:
        """Apply a function to blocks of items, each of which takes some `signals` of memory."""
        size = max(_BLOCK_ENTRIES // (signals * self.atlas.n_features), 8)
        return thread_map(function, [items[part] for part in blocks(len(items), size)])

    def _sources(self, count: int, floor: float) -> list[Secants]:
        """Return secants of the lattice above `floor`, of random clouds and of clouds at kinks."""
        kinks = self._kinks[self._rng.integers(len(self._kinks), size=count)]
        offsets = _log_uniform(_KINK_OFFSETS, (count, self.atlas.d), self._rng)
        steps = offsets * self._rng.normal(size=offsets.shape) / self.atlas.lengths_at(kinks)
        kink_radii = offsets.min(axis=1) * _log_uniform(_KINK_RADII, (count,), self._rng)
        radii = _log_uniform(_RADII, (count // 2,), self._rng)
        random = self._worst_near(self._random_places(count // 2), radii)
        at_kinks = self._worst_near(self.atlas.moved(kinks, steps), kink_radii)
        floor = min(floor, _SCAN_SHARE * random.distortions.max())
        return [self._worst_of_lattice(floor), random, at_kinks]

    def _worst_of_lattice(self, floor: float) -> Secants:
        """Return each lattice point's worst secants above `floor`, as of the last scan."""
        view = self.frame.view(self._Phi)
        n = len(self.frame)
        if self._searches_to_next_scan <= 0:
            limits = self.constraints.limits(max(floor, 0), GENERAL)
            # If nothing is above the floor, any pair will do.
            worst = self._scanner.extremes(view, limits, margin=0.0, clear=0.0, keep=1)
            self._lattice_pairs = np.vstack([worst, [[0, n - 1]]])
            self._searches_to_next_scan = n / _POINTS_FOR_EVERY_SEARCH
            self.n_secants += n * (n - 1) // 2
        self._searches_to_next_scan -= 1
        pairs = self._lattice_pairs
        deviations = listed_ratios(view, pairs) - 1
        sides = np.where(deviations > 0, 1, -1)
        ends = self._lattice[pairs]
        lengths = squared_distances(self.frame.Z, pairs) ** 0.5 * self.frame.unit
        usable = self.has_limit(ends, sides) & (lengths > self.atlas.shortest)
        return Secants(ends, sides, np.abs(deviations)).at(usable)

    def has_limit(self, ends: Array, sides: Array) -> Array:
        """Say for each secant whether its ratio is limited on the given side."""
        return np.isfinite(self.constraints.bounds[self.rules(ends), (sides + 1) // 2])

    def _worst_near(self, centres: Array, radii: Array) -> Secants:
        """Draw a cloud at each centre, and return its secants that shrink and grow most."""
        atlas = self.atlas
        C = len(centres)
        sizes = radii[:, None] / atlas.lengths_at(centres)
        steps = sizes[:, None] * self._rng.normal(size=(C, _CLOUD, atlas.d))
        clouds = atlas.moved(centres[:, None], steps)
        # Two manifolds often come closest at equal parameters, so clouds mix them: every second
        # one, or all if pairs within a class are free.
        mixed = clouds if np.isinf(self.constraints.bounds[WITHIN]).all() else clouds[::2]
        mixed[..., 0] = self._rng.integers(len(atlas.manifolds), size=mixed.shape[:2])
        pairs = np.column_stack(np.triu_indices(_CLOUD, 1))
        self.n_secants += C * len(pairs)

        def ratios_in(clouds: Array) -> Array:
            X = as_real(atlas.render(clouds))
            X = X - X[:, :1]
            Y = (X.reshape(-1, X.shape[2]) @ self._columns).reshape(*X.shape[:2], -1)
            lengths = _squared_distances(X, pairs)
            lengths[lengths < atlas.shortest**2] = np.nan
            return _squared_distances(Y, pairs) / lengths

        deviations = np.concatenate(self._in_blocks(ratios_in, clouds, 2)).ravel() - 1
        ends = clouds[:, pairs].reshape(-1, 2, 1 + atlas.d)
        found = []
        for side in (-1, 1):
            sides = np.full(len(ends), side)
            usable = self.has_limit(ends, sides) & ~np.isnan(deviations)
            distortions = np.where(usable, side * deviations, -np.inf)
            worst = distortions.reshape(C, -1).argmax(axis=1) + len(pairs) * np.arange(C)
            found.append(Secants(ends, sides, distortions).at(worst))
        return join(found)

    def _climb(self, secants: Secants, steps: int) -> Secants:
        """Return the secants after some steps uphill, with their distortions measured afresh."""
        count = len(secants.sides)
        self.n_secants += count * (1 + 2 * steps)
        parts = blocks(count, max(_BLOCK_ENTRIES // self.atlas.n_features, 8))
        jobs = list(zip(map(secants.at, parts), self._rng.spawn(len(parts)), strict=True))
        return join(thread_map(lambda job: self._climb_block(job[0], steps, job[1]), jobs))

    def _climb_block(self, secants: Secants, steps: int, rng: np.random.Generator) -> Secants:
        """Try in each step a damped Newton move, and then a random one, which can pass a kink."""
        ends = secants.ends.copy()
        sides = secants.sides
        X = as_real(self.atlas.render(ends))
        distortions = np.fmax(sides * (self._ratios(X[:, 0] - X[:, 1]) - 1), -np.inf)

        def try_move(moves: Array) -> Array:
            trial = self.atlas.moved(ends, moves)
            X_trial = as_real(self.atlas.render(trial))
            reached = sides * (self._ratios(X_trial[:, 0] - X_trial[:, 1]) - 1)
            better = reached > distortions
            ends[better] = trial[better]
            X[better] = X_trial[better]
            distortions[better] = reached[better]
            return better

        damping = np.full(len(ends), _FIRST_DAMPING)
        for _ in range(steps):
            succeeded = try_move(self._newton_moves(ends, X, sides, damping))
            damping *= np.where(succeeded, _AFTER_SUCCESS, _AFTER_FAILURE)
            jumped = try_move(self._random_moves(ends, rng))
            damping[jumped] = np.minimum(damping[jumped], _FIRST_DAMPING)
        return Secants(ends, sides, distortions)

    def _newton_moves(self, ends: Array, X: Array, sides: Array, damping: Array) -> Array:
        """Return (S, 2, d) moves of the ends, whose signals are X, from the tangents there.

        To first order, moving the ends by t turns the secant v into ``v + t J``, where J holds the
        tangents at both ends. The ratio r of that is a Rayleigh quotient in t. This is a damped
        Newton step toward its extreme eigenvector.
        """
        atlas = self.atlas
        S = len(ends)
        d = atlas.d
        lengths = atlas.lengths_at(ends)
        edges = atlas.edges(ends)
        widths = np.sqrt(atlas.precision) / lengths * np.where(edges > 0, -1, 1)
        probes = atlas.moved(ends[:, :, None], widths[..., None] * np.eye(d))
        basis = np.empty((S, 1 + 2 * d, X.shape[2]))
        np.subtract(X[:, 0], X[:, 1], out=basis[:, 0])
        rises = as_real(atlas.render(probes))
        np.subtract(rises[:, 0], X[:, :1], out=basis[:, 1 : 1 + d])
        np.subtract(X[:, 1:], rises[:, 1], out=basis[:, 1 + d :])
        measured = (basis.reshape(-1, X.shape[2]) @ self._columns).reshape(S, 1 + 2 * d, -1)

        # These two matrices give the squared length of (1, t) @ basis, and of its measurements.
        scales = np.column_stack([np.ones(S), 1 / widths.reshape(S, -1)])
        scales /= np.sqrt(np.maximum(squared_norms(basis[:, 0]), atlas.shortest**2))[:, None]
        outer = scales[:, :, None] * scales[:, None]
        before = basis @ basis.transpose(0, 2, 1) * outer
        after = measured @ measured.transpose(0, 2, 1) * outer
        gain = sides[:, None, None] * (after - after[:, :1, :1] * before)
        slope = gain[:, 0, 1:]

        # A move is charged for how far it turns the secant, and for how far it carries the ends.
        # The last term only keeps the system regular, where the two ends have equal tangents.
        ridge = lengths.reshape(S, -1) ** 2 + 1e-13 * np.einsum("sii->si", before)[:, 1:]
        metric = before[:, 1:, 1:] + ridge[:, None] * np.eye(2 * d)
        system = damping[:, None, None] * metric - gain[:, 1:, 1:]
        # A parameter that is at an edge, and that the slope would carry beyond it, stays there.
        free = edges.reshape(S, -1) * slope <= 0
        system = np.where(free[:, :, None] & free[:, None], system, np.eye(2 * d))
        return np.linalg.solve(system, (slope * free)[..., None]).reshape(S, 2, d)

    def _random_moves(self, ends: Array, rng: np.random.Generator) -> Array:
        """Return (S, 2, d) moves that carry both ends alike, and turn or stretch the secant."""
        S = len(ends)
        d = self.atlas.d
        lengths = self.atlas.lengths_at(ends)
        offsets = ends[:, 1:, 1:] - ends[:, :1, 1:]
        distance = np.abs(offsets * lengths).max(axis=(1, 2), keepdims=True).clip(1e-9, _SHORT)
        # Near a kink, a secant is sensitive to shifts far shorter than itself. Each parameter has
        # its own scale, so that a shift can also follow a kink a long way.
        reach = _log_uniform((distance / 10, _LONGEST_SHIFT), (S, 1, d), rng)
        shift = reach * rng.normal(size=(S, 1, d))
        turn = _log_uniform(_TURNS, (S, 1, 1), rng) * distance * rng.normal(size=(S, 2, d))
        turn *= rng.integers(2, size=(S, 1, 1))
        # Other moves pull a short secant toward one of its ends, on the way to a tangent.
        contracts = (rng.random((S, 1, 1)) < _CONTRACTING) & (distance < _SHORT)
        end = rng.integers(2, size=(S, 1, 1))
        contraction = np.concatenate([end, end - 1], axis=1) * offsets * (1 - _CONTRACTED)
        return np.where(contracts, contraction, (shift + turn) / lengths)

    def quick(self, count: int, known: Secants, limit: float) -> Secants:
        """Find many different secants above a limit, climbing a little way from `count` starts."""
        sources = self._sources(count, limit)
        everything = join(sources)
        outside = everything.at(everything.distortions > limit)
        # The worst secants crowd around a few peaks, so a sample of the others comes too.
        sample = outside.at(self._rng.permutation(len(outside.sides))[: 2 * count])
        starts = join([_worst_of_each(sources, count), known])
        if starts.distortions.max(initial=0) > _FAR_OUTSIDE * limit:
            return join([starts, sample])
        return join([self._climb_in_stages(starts, _QUICK_STAGES), sample])

    def thorough(self, count: int, known: Secants | None = None) -> Secants:
        """Scan the lattice and find more kinks, and then climb from `count` starts to the tops."""
        self._searches_to_next_scan = 0
        self._add_kinks(count // 8)
        on_lattice, *in_clouds = self._sources(2 * count, np.inf)
        # A long manifold has many more peaks between far points, each narrower than the lattice.
        far = max(count // 3, int(_STARTS_PER_POINT * len(self.frame)))
        starts = join(
            [_worst_of_each([on_lattice], far), _worst_of_each(in_clouds, 2 * count // 3)]
        )
        if known is not None:
            starts = join([starts, known])
        return self._climb_in_stages(starts, _THOROUGH_STAGES)

    def _climb_in_stages(self, secants: Secants, stages: tuple[int, ...]) -> Secants:
        """Take so many steps in each stage. Only the worst third goes on to the next."""
        if not len(secants.sides):
            raise InputError("the model has no secants of this kind: all such signals are equal")
        self.n_starts += len(secants.sides)
        finished = []
        for steps in stages:
            secants = self._climb(secants, steps).worst(len(secants.sides))
            kept = len(secants.sides) // 3 + 1
            finished.append(secants.at(slice(kept, None)))
            secants = secants.at(slice(kept))
        return join([secants, *finished])


def _worst_of_each(sources: list[Secants], count: int) -> Secants:
    """Return the worst `count` secants, with an equal share for each source and side."""
    share = count // (2 * len(sources))
    return join(
        [
            found.at((found.sides == side) & np.isfinite(found.distortions)).worst(share)
            for found in sources
            for side in (-1, 1)
        ]
    )


def _log_uniform(
    limits: tuple[Any, Any], shape: tuple[int, ...], rng: np.random.Generator
) -> Array:
    return np.exp(rng.uniform(np.log(limits[0]), np.log(limits[1]), shape))


def _squared_distances(clouds: Array, pairs: Array) -> Array:
    """Return the (C, S) squared distances of S pairs within each of (C, k, N) clouds."""
    products = clouds @ clouds.transpose(0, 2, 1)
    i, j = pairs.T
    return products[:, i, i] + products[:, j, j] - 2 * products[:, i, j]
