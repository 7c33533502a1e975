"""A mixture of Gaussians on patches, in which every covariance comes at every contrast.

A patch less its mean is taken to be ``N(0, t C_k)``, with a shape C_k whose pixels have variance 1
and a contrast t. Under white noise, only the ratio of t to the noise's variance matters. So the
mixture has no units, and patches are always given in units of the noise's deviation.
"""

from dataclasses import dataclass

import numpy as np

from cssim.core.errors import InputError
from cssim.core.parallel import blocks, thread_map
from cssim.core.progress import logger
from cssim.core.validation import Array, as_numbers
from cssim.priors.clustering import k_means, members, renumber
from cssim.priors.pictures._kernels import SIDE, likeliest

#: The contrasts t: from patches that the noise drowns to patches that it hardly touches.
CONTRASTS = 2.0 ** np.arange(-5, 11)
#: A patch is scored on this many principal axes of a shape, and the others share one variance.
#: Scoring on 24 or 40 changed the PSNR by 0.03 dB at most.
_SCORED_AXES = 16
#: A patch chooses one of up to `_FAMILIES` coarse shapes, and then one of that family's own.
#: Going from 384 shapes to 1,024 gained 0.12 dB, with three times the patches to learn from.
_FAMILIES = 32
_SHAPES_A_FAMILY = 24
_PATCHES_A_SHAPE = 1300
_EM_ROUNDS = 6
#: The families are learned from this many patches each.
_PATCHES_A_FAMILY = 3000
#: A shape is estimated as if it had this many more patches with the covariance of all.
_PSEUDO_PATCHES = 10


class Shapes:
    """K shapes, ready to score patches and to filter them at each of S contrasts.

    Parameters
    ----------
    variances : ndarray of shape (K, d)
        Each shape's variances along its principal axes, the largest first. Their mean is 1.
    axes : ndarray of shape (K, d, d)
        Those axes, as rows.
    counts : ndarray of shape (K,)
        How often each shape occurs, at any scale.

    Attributes
    ----------
    gains : ndarray of shape (K, S, d)
        The Wiener gain along each axis.
    """

    def __init__(self, variances: Array, axes: Array, counts: Array) -> None:
        self.variances = as_numbers(variances, "variances")
        self.axes = np.ascontiguousarray(as_numbers(axes, "axes"), np.float32)
        self.counts = as_numbers(counts, "counts")
        size = (self.counts.size, SIDE**2)
        if variances.shape != size or axes.shape != (*size, SIDE**2) or counts.ndim != 1:
            raise InputError("its arrays do not agree in size")
        ratios = CONTRASTS[:, None] * variances[:, None, :]
        self.gains = (ratios / (1 + ratios)).astype(np.float32)

        # Up to a constant, the log density is sum(gain c^2 - log(1 + ratio)) / 2 over the axes,
        # for coefficients c. The last axis is the patch's mean, which was removed.
        weak = ratios[:, :, _SCORED_AXES:-1]
        weak[:] = weak.mean(axis=2, keepdims=True)
        weak_gain = weak[:, :, :1] / (1 + weak[:, :, :1])
        weights = np.concatenate([self.gains[:, :, :_SCORED_AXES] - weak_gain, weak_gain], axis=2)
        offsets = np.log(counts)[:, None] - np.log1p(ratios[:, :, :-1]).sum(axis=2) / 2
        self._scored_axes = np.ascontiguousarray(self.axes[:, :_SCORED_AXES])
        self._weights = (weights / 2).astype(np.float32)
        self._offsets = offsets.astype(np.float32)

    def choose(self, patches: Array, first: int = 0, stop: int | None = None) -> Array:
        """Return ``k * S + s`` for each patch's likeliest shape k, in a range, and contrast s."""
        among = slice(first, stop)
        tables = self._scored_axes[among], self._weights[among], self._offsets[among]
        return likeliest(patches, *tables) + np.int32(first * len(CONTRASTS))


@dataclass(frozen=True)
class ShapeTree:
    """Shapes in families, so that a patch is compared with few of them.

    Attributes
    ----------
    families : Shapes
        One coarse shape for each of G families.
    shapes : Shapes
    starts : ndarray of shape (G + 1,)
        Family g has the shapes from ``starts[g]`` up to ``starts[g + 1]``.
    """

    families: Shapes
    shapes: Shapes
    starts: Array

    def __post_init__(self) -> None:
        edges = np.unique([0, *self.starts, len(self.shapes.counts)]).astype(int)
        if len(edges) != len(self.families.counts) + 1 or not np.array_equal(edges, self.starts):
            raise InputError("its families do not agree with its shapes")

    def choose(self, patches: Array) -> Array:
        """Return what `Shapes.choose` does, among the shapes of each patch's likeliest family."""
        chosen = np.empty(len(patches), np.int32)
        family = self.families.choose(patches) // len(CONTRASTS)
        for g, own in enumerate(members(family.astype(np.uint8))):
            chosen[own] = self.shapes.choose(patches[own], self.starts[g], self.starts[g + 1])
        return chosen


def learn_tree(patches: Array, rng: np.random.Generator) -> ShapeTree:
    """Learn as many shapes as (n, d) patches support. They are shuffled, and none is flat."""
    n_families = int(np.clip((len(patches) / _PATCHES_A_SHAPE) ** 0.5 + 1, 1, _FAMILIES))
    logger.info("learning %d families of shapes from %d patches", n_families, len(patches))
    families = _learn_shapes(patches[: _PATCHES_A_FAMILY * n_families], n_families, rng)
    labels = _choose_all(families, patches) // len(CONTRASTS)
    used = np.unique(labels)
    groups = members(renumber(labels))
    generators = rng.spawn(len(groups))

    def learn_family(g: int) -> Shapes:
        logger.info("learning the shapes of family %d of %d", g + 1, len(groups))
        # A rare family holds the sharp details that matter most, so it too gets many shapes.
        n_shapes = int(np.clip(4 * len(groups[g]) / _PATCHES_A_SHAPE, 1, _SHAPES_A_FAMILY))
        return _learn_shapes(patches[groups[g]], n_shapes, generators[g])

    learned = thread_map(learn_family, range(len(groups)))
    shapes = Shapes(
        np.concatenate([each.variances for each in learned]),
        np.concatenate([each.axes for each in learned]),
        np.concatenate([each.counts for each in learned]),
    )
    starts = np.cumsum([0, *(len(each.counts) for each in learned)])
    families = Shapes(families.variances[used], families.axes[used], families.counts[used])
    return ShapeTree(families, shapes, starts)


def _learn_shapes(patches: Array, K: int, rng: np.random.Generator) -> Shapes:
    """Fit at most K shapes by hard EM, from groups of patches with similar power spectra."""
    energies = np.mean(patches**2, axis=1)
    spectra = abs(np.fft.rfft2(patches.reshape(-1, SIDE, SIDE))).reshape(len(patches), -1)
    # A power below 1 keeps the lowest frequencies from deciding alone.
    labels = k_means((spectra / np.sqrt(energies)[:, None]) ** 0.7, K, rng)
    shapes = _fit_shapes(patches, labels, energies)
    for _ in range(_EM_ROUNDS):
        labels, levels = np.divmod(_choose_all(shapes, patches), len(CONTRASTS))
        shapes = _fit_shapes(patches, renumber(labels), CONTRASTS[levels])
    return shapes


def _choose_all(shapes: Shapes, patches: Array) -> Array:
    parts = blocks(len(patches), 8192)
    return np.concatenate(thread_map(lambda part: shapes.choose(patches[part]), parts))


def _fit_shapes(patches: Array, labels: Array, contrasts: Array) -> Shapes:
    """Return each group's shape. Patches count alike, but for those that the noise would drown."""
    clarity = contrasts / (contrasts + 0.5)
    factors = (clarity / np.sqrt(contrasts)).astype(np.float32)

    def scatter(own: Array) -> Array:
        scaled = patches[own] * factors[own, None]
        return scaled.T @ scaled

    scatters = np.array([scatter(own) for own in members(labels)])
    scatters += _PSEUDO_PATCHES * scatters.sum(axis=0) / len(patches)
    variances, axes = np.linalg.eigh(scatters)
    variances = variances[:, ::-1].clip(0) / variances.mean(axis=1, keepdims=True)
    return Shapes(variances, axes.mT[:, ::-1], 1 + np.bincount(labels, clarity**2))
