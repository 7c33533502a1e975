"""One or several manifolds, with common coordinates in which their secants can be searched."""

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import as_real, squared_norms
from cssim.core.validation import Array, make_rng
from cssim.signals.base import SignalModel
from cssim.signals.manifolds.base import Manifold
from cssim.signals.union import Union

#: Shorter secants than this share of the signals' spread are tangents for all purposes.
_SHORTEST = 1e-6
#: Nor is a secant used unless it is this many times longer than the rounding of its ends.
_ABOVE_ROUNDING = 1e4
#: The random signals from which the spread and the precision are judged.
_PROBES = 64
#: Jumps are looked for on this many lines along each parameter, each cut into so many pieces.
_LINES = 4
_PIECES = 16
#: After this many halvings, a piece is as short as float64 can tell.
_HALVINGS = 48
#: A lattice has this many steps for each length of the signals' spread that they travel.
_STEPS_PER_SPREAD = 3
#: A search grows in proportion to the signal length above this, by at most the factor after it.
_FEW_ENTRIES = 256
_MOST_FOR_ENTRIES = 4
#: Kinks are looked for in pieces over which the signal travels this share of its spread. They are
#: halved at most so often, while they bend by more than this angle in radians.
_KINK_PIECE = 0.4
_KINK_HALVINGS = 13
_STRAIGHT = 0.02


def manifolds_of(model: SignalModel) -> tuple[list[Manifold], Array]:
    """Return a model's manifolds and the class index of each, or refuse one that has none."""
    found = _labelled_parts(model)
    if not found:
        raise InputError(
            f"{type(model).__name__} is not a continuous manifold or a union of them, so it has no "
            "parameters to search: give some of the model's signals, as from sample(n)"
        )
    return [manifold for manifold, _ in found], np.array([index for _, index in found])


def _labelled_parts(model: SignalModel) -> list[tuple[Manifold, int]]:
    """Return each manifold with its class index, or nothing if any part is not a manifold."""
    if not isinstance(model, Union):
        return [(manifold, index) for index, manifold in enumerate(model.manifolds)]
    parts = [_labelled_parts(member) for member in model.members]
    classes = np.unique(model.labels, return_inverse=True)[1]
    labelled = zip(parts, classes.tolist(), strict=True)
    return [(each, index) for part, index in labelled for each, _ in part] if all(parts) else []


class Atlas:
    """The manifolds of a model, with each parameter scaled to run from 0 to 1.

    A *place* is a row of 1 + d numbers: the index of a manifold, then its scaled parameters. A
    manifold with fewer than d parameters ignores the last ones. The two *ends* of S secants are an
    array of shape (S, 2, 1 + d).

    Parameters
    ----------
    model : SignalModel
        A manifold, or a union of manifolds.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        The class index of each of the K manifolds.
    lengths : ndarray of shape (K, d)
        How far the signal travels over each parameter's range, in units of its spread.
    shortest : float
        The length below which a difference of two signals is not used as a secant.
    precision : float
        The rounding of a signal, as a share of the spread.

    Raises
    ------
    InputError
        If the model has no parameters to search, or is not continuous in them.
    """

    def __init__(self, model: SignalModel) -> None:
        self.manifolds, self.classes = manifolds_of(model)
        K = len(self.manifolds)
        self.n_features = model.n_features
        self.dtype = np.result_type(*(manifold.dtype for manifold in self.manifolds))
        self.d = max(len(manifold.bounds) for manifold in self.manifolds)
        self.lengths = np.ones((K, self.d))
        self._periodic = np.zeros((K, self.d), bool)
        for k, manifold in enumerate(self.manifolds):
            self.lengths[k, : len(manifold.bounds)] = manifold.lengths
            self._periodic[k, : len(manifold.bounds)] = manifold.periodic

        rng = make_rng(0, "probe")
        probes = self.render(self.random_places((_PROBES * K,), rng))
        spread = np.sqrt(squared_norms(probes - probes[0]).mean())
        if not spread:
            raise InputError("all the model's signals are equal, so there is no secant")
        # A user's function may compute in float32, whose rounding must not pass for a secant.
        with np.errstate(over="ignore"):
            is_single = np.array_equal(as_real(probes), as_real(probes).astype(np.float32))
        epsilon = np.finfo(np.float32 if is_single else np.float64).eps
        self.precision = float(epsilon * np.sqrt(squared_norms(probes).max()) / spread)
        self.shortest = spread * max(_SHORTEST, _ABOVE_ROUNDING * self.precision)
        for k in range(K):
            self._refuse_jumps(k, rng)

    def random_places(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Return an array of places, distributed as the model draws them."""
        places = rng.random((*shape, 1 + self.d))
        places[..., 0] = rng.integers(len(self.manifolds), size=shape)
        return places

    @property
    def size(self) -> float:
        """About how many points it takes to cover the model without missing any of its bends."""
        return float(np.maximum(_STEPS_PER_SPREAD * self.lengths, 1).prod(axis=1).sum())

    @property
    def intricacy(self) -> float:
        """A factor on the size of a search. More parameters and more pixels make more kinks."""
        by_entries = np.clip(self.n_features / _FEW_ENTRIES, 1, _MOST_FOR_ENTRIES)
        return float(self.d * max(self.d / 2, 1) * by_entries)

    def lattice(self, n: int) -> Array:
        """Return about n places on regular grids, which include the edges and the corners."""
        grids = []
        for k, manifold in enumerate(self.manifolds):
            cells = manifold.lattice(-(-n // len(self.manifolds)))
            grid = np.zeros((len(cells), 1 + self.d))
            grid[:, 0] = k
            for axis, values in enumerate(cells.T):
                steps = np.unique(values, return_inverse=True)[1]
                grid[:, 1 + axis] = steps / max(steps.max() + manifold.periodic[axis], 1)
            grids.append(grid)
        return np.vstack(grids)

    def kinks(self, places: Array) -> Array:
        """Move places along each parameter in turn, to where the manifold bends most sharply.

        Tangents change abruptly where an edge of a shape crosses that of a pixel. The worst of
        them can lie within a thousandth of a pixel of such a kink, where chance would not look.
        """
        places = places.copy()
        second_differences = np.diff(np.eye(5), 2, axis=0)
        for axis in np.eye(self.d):
            bent = np.arange(len(places))
            step = axis * _KINK_PIECE / 2 / self.lengths_at(places)[:, None]
            three = as_real(self.render(self.moved(places[:, None], step * [[-1], [0], [1]])))
            for _ in range(_KINK_HALVINGS):
                step /= 2
                quarters = self.moved(places[bent, None], step[bent] * [[-1], [1]])
                five = np.empty((len(bent), 5, three.shape[2]))
                five[:, ::2] = three
                five[:, 1::2] = as_real(self.render(quarters))
                # Of the first, the middle and the last half, keep the one that bends most.
                turns = second_differences @ five
                bends = np.einsum("ijk,ijk->ij", turns, turns)
                half = bends.argmax(axis=1)[:, None]
                places[bent] = self.moved(places[bent], step[bent, 0] * (half - 1))
                chords = squared_norms(five[:, 2] - five[:, 1])
                left = np.flatnonzero(bends.max(axis=1) > _STRAIGHT**2 * chords)
                if not len(left):
                    break
                bent = bent[left]
                three = five[left[:, None], half[left] + np.arange(3)]
        return places

    def moved(self, places: Array, steps: Array) -> Array:
        """Add steps to the parameters. They stop at an edge, or go round if they are periodic."""
        indices = places[..., :1]
        parameters = places[..., 1:] + steps
        inside = parameters.clip(0, 1)
        if self._periodic.any():
            inside = np.where(self._periodic[_index(places)], parameters % 1, inside)
        return np.concatenate([np.broadcast_to(indices, (*inside.shape[:-1], 1)), inside], axis=-1)

    def edges(self, places: Array) -> Array:
        """Return for each parameter -1 at its lower edge, 1 at its upper edge, and else 0."""
        sides = (places[..., 1:] >= 1).astype(int) - (places[..., 1:] <= 0)
        return np.where(self._periodic[_index(places)], 0, sides)

    def lengths_at(self, places: Array) -> Array:
        """Return the `lengths` of each place's manifold."""
        return self.lengths[_index(places)]

    def classes_at(self, places: Array) -> Array:
        """Return the class index of each place."""
        return self.classes[_index(places)]

    def parameters_at(self, place: Array) -> dict[str, float]:
        """Return the parameters of one place by name, in the manifold's own units."""
        manifold = self.manifolds[int(place[0])]
        values = _own_units(manifold, place[None])[0].tolist()
        which = {"manifold": int(place[0])} if len(self.manifolds) > 1 else {}
        return which | dict(zip(manifold.parameter_names, values, strict=True))

    def render(self, places: Array) -> Array:
        """Return the signal of each place, along a last axis of length N."""
        rows = places.reshape(-1, 1 + self.d)
        if len(self.manifolds) == 1:
            X = self.manifolds[0].render(_own_units(self.manifolds[0], rows))
        else:
            X = np.empty((len(rows), self.n_features), self.dtype)
            for k in np.unique(_index(rows)):
                own = rows[:, 0] == k
                X[own] = self.manifolds[k].render(_own_units(self.manifolds[k], rows[own]))
        return X.reshape(*places.shape[:-1], self.n_features)

    def differences(self, ends: Array) -> Array:
        """Return the (S, N) secants between some ends, at their own lengths."""
        X = self.render(ends)
        return X[:, 0] - X[:, 1]

    def _refuse_jumps(self, k: int, rng: np.random.Generator) -> None:
        """Halve pieces of lines through manifold k, each time keeping the half that changes more.

        A continuous signal soon changes by less than `shortest`. One that jumps never does.
        """
        d = len(self.manifolds[k].bounds)
        lines = self.random_places((d, _LINES, 1), rng)
        lines[..., 0] = k
        starts = np.repeat(lines, _PIECES, axis=2)
        for axis in range(d):
            starts[axis, :, :, 1 + axis] = np.arange(_PIECES) / _PIECES
        starts = starts.reshape(-1, 1 + self.d)
        axes = np.repeat(np.arange(d), _LINES * _PIECES)
        width = 1 / _PIECES
        first = self.render(starts)
        last = self.render(self.moved(starts, width * np.eye(self.d)[axes]))
        for _ in range(_HALVINGS):
            width /= 2
            middles = self.moved(starts, width * np.eye(self.d)[axes])
            middle = self.render(middles)
            changes = np.stack([squared_norms(middle - first), squared_norms(last - middle)])
            later = changes[1] > changes[0]
            starts[later] = middles[later]
            first[later] = middle[later]
            last[~later] = middle[~later]
            left = changes.max(axis=0) > self.shortest**2
            if not left.any():
                return
            starts, axes, first, last = (each[left] for each in (starts, axes, first, last))
        worst = squared_norms(last - first).argmax()
        manifold = self.manifolds[k]
        name = manifold.parameter_names[axes[worst]]
        raise InputError(
            f"{type(manifold).__name__} is not continuous: its signal jumps by "
            f"{np.linalg.norm(last[worst] - first[worst]):.3g} at {name} = "
            f"{self.parameters_at(starts[worst])[name]:.6g}, so a search cannot follow it. Render "
            "it smoothly, or give some of its signals, as from sample(n)"
        )


def _index(places: Array) -> Array:
    return places[..., 0].astype(int)


def _own_units(manifold: Manifold, places: Array) -> Array:
    low, high = manifold.bounds.T
    return np.minimum(low + (high - low) * places[:, 1 : 1 + len(low)], high)
