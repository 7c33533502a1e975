"""Learning mixtures of several sizes from training signals, with no sensing matrix in sight."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.linalg import as_real, squared_norms
from cssim.core.parallel import serial_blas
from cssim.core.progress import logger
from cssim.core.validation import Array, as_labels, as_rows, make_rng
from cssim.priors.frame import LEAST_VARIANCE, Frame, principal_frame
from cssim.priors.mixture import Mixture, fit_mixture, one_for_each, single_gaussian
from cssim.priors.posterior import MeasuredFrame, Posterior, RowSpace
from cssim.signals.spare import spare_split

#: The default limit on a mixture's size, which bounds the time of decoding and the prior's storage.
MAX_COMPONENTS = 1024
#: Estimates weigh components at this temperature. On MNIST, COIL-20, spectra and an ECG, the best
#: was between 1 and 2, with errors within 3% of each other.
TEMPERATURE = 1.5

#: The finest mixture has at least this many signals for each component. Up to `_SIZES` mixtures are
#: learned, each with a quarter of the components of the one before.
_SMALLEST_GROUP = 4
_SIZES = 4
#: A component has at most this rank, and a mixture at most `_MAX_FACTORS` factors in all.
_MAX_RANK = 64
_MAX_FACTORS = 2**15
#: A component without factors costs little, so up to this many times `max_components` signals also
#: get a mixture with a component on each.
_EACH_SIGNAL_ALLOWANCE = 4
#: The smoothings to choose from (see `Mixture.simplified`); the search starts in the middle.
_SMOOTHINGS = (0.0016, 0.006, 0.025, 0.1, 0.4, 1.6, 6.4)
#: Rank and smoothing are chosen by the error under Gaussian matrices with these numbers of rows, on
#: this many spare signals of a split. The rank is halved until the error has risen by the
#: share `_HOPELESS`, and the lowest rank within `_RANK_TOLERANCE` of the best is kept.
_PROBE_ROWS = (12, 64)
_PROBE_SIGNALS = 256
_HOPELESS = 0.05
_RANK_TOLERANCE = 0.005
#: A few labelled features may be in mixed units, where that error sees only the largest. So
#: `learn_one_size` gives them this rank and smoothing, which suit scikit-learn's wine and cancer.
_MOST_FEATURES_OF_TABLE = 32
_TABLE_SETTINGS = (_MAX_RANK, 0.4)

#: From this many signals on, a twentieth is set aside for good. Fewer signals are split several
#: times, a fifth aside, until about `_ENOUGH_SPARE` were spare, and are then all learned from.
_PLENTY = 10_000
_ENOUGH_SPARE = 200
_MAX_SPLITS = 5
#: Every matrix decodes the spare signals, so only this many are kept.
_MAX_SPARE = 500

_FORMAT = 1


class Family(NamedTuple):
    """Mixtures of rising size in one frame. The first is a single Gaussian, and has no classes."""

    frame: Frame
    mixtures: list[Mixture]

    def posteriors(self, space: RowSpace, chosen: Iterable[int] | None = None) -> list[Posterior]:
        """Return the posteriors of all the mixtures, or of the `chosen` ones, for one matrix."""
        measured = MeasuredFrame(self.frame, space)
        chosen = range(len(self.mixtures)) if chosen is None else chosen
        return [Posterior(measured, self.mixtures[k]) for k in chosen]


class Split(NamedTuple):
    """A family, and (n, N) spare signals that it has not seen, with their (n,) class indices."""

    family: Family
    X: Array
    classes: Array


@dataclass(frozen=True)
class MixturePrior:
    """All that `learn_prior` finds. Complex signals are kept as pairs of real numbers.

    Attributes
    ----------
    family : Family
        The mixtures that decode new signals.
    splits : list of Split
        Mixtures of the same kinds with spare signals, on which to choose among them for a matrix.
        There are none if the signals are too few.
    labels : ndarray
        The sorted labels of the classes; one 0 if none were given.
    is_complex : bool
    """

    family: Family
    splits: list[Split]
    labels: Array
    is_complex: bool

    def to_arrays(self) -> dict[str, Array]:
        """Return the prior as named arrays, none of which needs pickling."""
        arrays: dict[str, Any] = {
            "format": _FORMAT,
            "labels": self.labels.tolist() if self.labels.dtype == object else self.labels,
            "is_complex": self.is_complex,
            "counts": [len(self.splits), len(self.family.mixtures)],
        }
        families = {"final": self.family}
        for s, split in enumerate(self.splits):
            arrays |= {f"split{s}.X": split.X, f"split{s}.classes": split.classes}
            if split.family is not self.family:
                families[f"split{s}"] = split.family
        for name, family in families.items():
            for part, record in [("frame", family.frame), *enumerate(family.mixtures)]:
                arrays |= {f"{name}.{part}.{key}": value for key, value in vars(record).items()}
        return {name: np.asarray(value) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "MixturePrior":
        """Rebuild a prior from what `to_arrays` gave, or from an ``.npz`` file of that."""
        if "counts" not in arrays or arrays.get("format") != _FORMAT:
            raise InputError(f"these arrays are not a mixture prior of format {_FORMAT}")
        n_splits, n_mixtures = arrays["counts"]

        def record(kind: Any, name: str) -> Any:
            return kind(*(arrays[f"{name}.{field.name}"][()] for field in fields(kind)))

        def family(name: str) -> Family:
            mixtures = [record(Mixture, f"{name}.{k}") for k in range(n_mixtures)]
            return Family(record(Frame, f"{name}.frame"), mixtures)

        final = family("final")
        splits = []
        for name in (f"split{s}" for s in range(n_splits)):
            own = family(name) if f"{name}.frame.mean" in arrays else final
            splits.append(Split(own, arrays[f"{name}.X"], arrays[f"{name}.classes"]))
        return cls(final, splits, arrays["labels"], bool(arrays["is_complex"]))


@serial_blas()
def learn_prior(
    X: ArrayLike,
    y: ArrayLike | None = None,
    starts: Array | None = None,
    max_components: int = MAX_COMPONENTS,
) -> MixturePrior:
    """Learn mixtures of Gaussians of several sizes, each with the rank that spare signals favour.

    Parameters
    ----------
    X : array_like of shape (n, N)
        Real or complex signals.
    y : array_like of shape (n,), optional
        Labels. With them, every component belongs to one class.
    starts : ndarray of shape (n,), optional
        Where each signal begins in a recording, so that no spare window overlaps a learned one.
    max_components : int
        About the most components with factors in one mixture. Each class gets one at least.
    """
    signals = as_rows(X)
    n = len(signals)
    labels, classes = as_labels(np.zeros(n, int) if y is None else y, n)
    real = as_real(signals)
    rng = make_rng(0, "split")
    sizes = _group_sizes(classes, max_components)

    splits = []
    for fit, spare in _spare_splits(real, starts, rng):
        splits.append(_fit_split(real, classes, fit, spare, sizes, rng))
    settings = [_choose_settings(splits, k) for k in range(1, len(sizes) + 1)]
    splits = [split._replace(family=_simplify(split.family, settings)) for split in splits]

    if splits and n >= _PLENTY:
        final = splits[0].family
    else:
        outside = np.mean([split.family.frame.outside for split in splits] or [LEAST_VARIANCE])
        frame = replace(principal_frame(real, np.arange(n)), outside=float(outside))
        Z = frame.coordinates(real, np.arange(n))
        final = _simplify(_fit_family(frame, Z, classes, sizes, rng), settings)
    return MixturePrior(final, splits, labels, np.iscomplexobj(signals))


def learn_one_size(
    X: Array,
    classes: Array,
    parts: list[tuple[Array, Array]],
    group_size: float,
    rng: np.random.Generator,
) -> list[tuple[Frame, Mixture]]:
    """Learn a mixture from the real signals ``X[fit]``, for each ``(fit, spare)`` in `parts`.

    All get the rank that suits the first on its ``X[spare]``. `group_size` is about how many
    signals there are for each component.
    """
    splits = [
        _fit_split(X, classes, fit, spare[:_MAX_SPARE], [group_size], rng) for fit, spare in parts
    ]
    is_table = classes.any() and X.shape[1] <= _MOST_FEATURES_OF_TABLE
    settings = [_TABLE_SETTINGS if is_table else _choose_settings(splits[:1], 1)]
    families = [_simplify(split.family, settings) for split in splits]
    return [(frame, mixture) for frame, (_, mixture) in families]


def _fit_split(
    X: Array, classes: Array, fit: Array, spare: Array, sizes: list[float], rng: np.random.Generator
) -> Split:
    frame = principal_frame(X, fit)
    frame = replace(frame, outside=frame.variance_outside(X[spare]))
    family = _fit_family(frame, frame.coordinates(X, fit), classes[fit], sizes, rng)
    return Split(family, X[spare], classes[spare])


def _group_sizes(classes: Array, max_components: int) -> list[float]:
    """Return the signals for each component of the mixtures to learn, the coarsest first.

    Infinity stands for one component for each class, and 1 for one on each signal.
    """
    n = len(classes)
    counts = np.bincount(classes)
    finest = max(_SMALLEST_GROUP, n / max_components)
    sizes = [finest * 4.0**step for step in reversed(range(_SIZES))]
    sizes = [size for size in sizes if counts.max() >= 2 * size]
    if len(counts) > 1:
        sizes.insert(0, np.inf)
    if max_components > 1 and n <= _EACH_SIGNAL_ALLOWANCE * max_components:
        sizes.append(1)
    return sizes


def _spare_splits(
    X: Array, starts: Array | None, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Return pairs of the rows to learn from and the rows to spare."""
    n = len(X)
    n_spare = n // 20 if n >= _PLENTY else n // 5
    splits: list[tuple[Array, Array]] = []
    for _ in range(min(_MAX_SPLITS, -(-_ENOUGH_SPARE // n_spare)) if n_spare else 0):
        fit, spare = spare_split(X, n_spare, rng, starts)
        # The windows of a recording are split in the same way every time.
        if len(spare) and not any(np.array_equal(fit, other) for other, _ in splits):
            splits.append((fit, rng.permutation(spare)[:_MAX_SPARE]))
    return splits


def _fit_family(
    frame: Frame, Z: Array, classes: Array, sizes: list[float], rng: np.random.Generator
) -> Family:
    mixtures = [single_gaussian(Z)]
    for size in sizes:
        if size == 1:
            mixtures.append(one_for_each(Z, classes))
        else:
            n_components = max(len(Z) / size, classes.max() + 1)
            logger.info("learning about %d Gaussians from %d signals", n_components, len(Z))
            rank = min(_MAX_RANK, int(_MAX_FACTORS / n_components))
            mixtures.append(fit_mixture(Z, classes, size, rank, rng))
    return Family(frame, mixtures)


def _simplify(family: Family, settings: list[tuple[int, float]]) -> Family:
    single, *others = family.mixtures
    simpler = [mixture.simplified(*each) for mixture, each in zip(others, settings, strict=True)]
    return Family(family.frame, [single, *simpler])


def _choose_settings(splits: list[Split], k: int) -> tuple[int, float]:
    """Return the rank and smoothing with which mixture k of each split best recovers its spares."""
    place = len(_SMOOTHINGS) // 2
    if not splits:
        return _MAX_RANK, _SMOOTHINGS[place]
    logger.info("choosing the rank of %d Gaussians", len(splits[0].family.mixtures[k].weights))
    d, N = splits[0].family.frame.axes.shape
    rng = make_rng(0, "probe")
    # With as many rows as the signals have dimensions, every mixture would be exact.
    counts = sorted({min(rows, max(1, d // 2)) for rows in _PROBE_ROWS})
    probes = [RowSpace(rng.standard_normal((rows, N)), is_noisy=False) for rows in counts]

    def log_error(rank: int, place: int) -> float:
        errors = np.full(len(probes), LEAST_VARIANCE)
        for (frame, mixtures), X, _ in splits:
            mixture = mixtures[k].simplified(rank, _SMOOTHINGS[place])
            spare = X[:_PROBE_SIGNALS]
            for p, probe in enumerate(probes):
                Y = probe.measure(spare, rng)
                measured = MeasuredFrame(frame, probe)
                estimate = Posterior(measured, mixture).estimate(Y, TEMPERATURE)
                estimates = measured.signals([estimate], np.ones(1))
                errors[p] += squared_norms((estimates - spare) / frame.scale).mean()
        return float(np.log(errors).mean())

    rank = max(split.family.mixtures[k].rank for split in splits)
    least = log_error(rank, place)
    for step in (-1, 1):
        start = place
        while 0 <= place + step < len(_SMOOTHINGS):
            error = log_error(rank, place + step)
            if error > least - 1e-4:
                break
            least = error
            place += step
        if place != start:
            break

    # The error need not rise steadily as the rank falls, so a slight rise does not end the search.
    errors = {rank: least}
    while rank and errors[rank] < min(errors.values()) + _HOPELESS:
        rank //= 2
        errors[rank] = log_error(rank, place)
    allowed = min(errors.values()) + _RANK_TOLERANCE
    return min(rank for rank, error in errors.items() if error < allowed), _SMOOTHINGS[place]
