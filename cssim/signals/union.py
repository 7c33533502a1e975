"""Several signal models as the classes of one."""

from dataclasses import replace

import numpy as np

from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.base import Samples, SignalModel
from cssim.signals.dataset import as_model
from cssim.signals.manifolds.base import Manifold
from cssim.signals.matching import match_test_set


@register("signal", "union")
class Union(SignalModel):
    """A labelled union of models, such as a disk and a square.

    Each signal comes from a member chosen with equal probability. If all members are finite, so
    is the union, and it holds all their signals.

    Parameters
    ----------
    members : list of signal models
        The classes: signals of one shape, from models that are all endless or all finite.
    labels : list of str, optional
        Their names; by default 0, 1, ... Members with the same label form one class.

    Examples
    --------
    >>> from cssim import Disk, Square
    >>> shapes = Union([Disk(), Square()], ["disk", "square"])
    >>> sorted(set(shapes.draw(20, np.random.default_rng(0)).labels.tolist()))
    ['disk', 'square']
    """

    def __init__(self, members: list[SignalModel], labels: list[str] | None = None) -> None:
        members = [as_model(member) for member in members]
        if not members:
            raise InputError("a union needs at least one member")
        if labels is not None and len(labels) != len(members):
            raise InputError(f"a union of {len(members)} members has {len(labels)} labels")
        # Tables may list the same named columns in different orders.
        members = [match_test_set(members[0], member, labels=False) for member in members]
        if len({member.shape for member in members}) > 1:
            shapes = ", ".join(str(member.shape) for member in members)
            raise InputError(f"the members of a union must have one shape, but have {shapes}")
        if len({member.population is None for member in members}) > 1:
            raise InputError("the members of a union must be all finite sets or all endless")
        if len({member.test_population is None for member in members}) > 1:
            raise InputError("a union cannot mix overlapping windows with other signals")
        self.members = members
        self.labels = np.arange(len(members)) if labels is None else np.array(labels)
        self.shape = members[0].shape
        self.feature_names = getattr(members[0], "feature_names", None)
        self.remarks = "".join(dict.fromkeys(member.remarks for member in members))
        self.default_train = max(member.default_train for member in members)
        offsets = {member.offset for member in members}
        self.offset = offsets.pop() if len(offsets) == 1 else None

    @property
    def manifolds(self) -> tuple[Manifold, ...]:
        """The members, in the order of `labels`, if each is one continuous manifold."""
        parts = [member.manifolds for member in self.members]
        return tuple(part[0] for part in parts) if all(len(part) == 1 for part in parts) else ()

    @cached_property
    def population(self) -> Samples | None:
        """Every signal of the members, if they are finite."""
        return self._stack([member.population for member in self.members])

    @cached_property
    def test_population(self) -> Samples | None:
        """The signals that the members keep for testing, if they split themselves."""
        return self._stack([member.test_population for member in self.members])

    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Draw n signals with their labels, and their parameters if all members have as many."""
        if self.population is not None:
            return self.population.choose(n, rng)
        which = rng.integers(len(self.members), size=n)
        counts = np.bincount(which, minlength=len(self.members)).tolist()
        # Every member is drawn from, so that the type and the fields never depend on chance.
        parts = [
            member.draw(max(count, 1), rng)
            for member, count in zip(self.members, counts, strict=True)
        ]
        return self._interleave(parts, which)

    def _stack(self, sets: list[Samples | None]) -> Samples | None:
        """Return the members' sets one after another, or None if they have none."""
        parts = [part for part in sets if part is not None]
        if not parts:
            return None
        which = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        stacked = self._interleave(parts, which)
        starts = [part.starts for part in parts if part.starts is not None]
        if len(starts) < len(parts):
            return stacked
        # Windows of different members never overlap, so each member gets its own stretch of time.
        stretch = max(own.max() for own in starts) + self.n_features
        return replace(stacked, starts=np.concatenate(starts) + stretch * which)

    def _interleave(self, parts: list[Samples], which: Array) -> Samples:
        """Join the members' samples, so that signal i is the next one of member ``which[i]``."""
        rows_of_members = [np.flatnonzero(which == k) for k in range(len(parts))]

        def join(arrays: list[Array]) -> Array:
            joined = np.empty((len(which), arrays[0].shape[1]), np.result_type(*arrays))
            for rows, array in zip(rows_of_members, arrays, strict=True):
                joined[rows] = array[: len(rows)]
            return joined

        places = [part.parameters for part in parts if part.parameters is not None]
        alike = len(places) == len(parts) and len({place.shape[1] for place in places}) == 1
        X = join([part.X for part in parts])
        return Samples(X, self.labels[which], join(places) if alike else None)
