"""The generalised maximum-likelihood classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_labels
from cssim.inference.matcher import Matcher
from cssim.signals.base import SignalModel
from cssim.signals.union import Union


class GMLC(ClassifierMixin, Matcher):
    """Classify measurements by the class that holds their most likely signal.

    The answer is ``argmin_c min_(x in class c) ||y - Phi x||``, in the norm that whitens the
    noise. A class is a set of samples, or a manifold that is searched continuously.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
        The matrix that made the measurements, at the scale at which it made them.
    noise_variance, signal_noise_variance : float
        The variances of an entry of w and of e in ``y = Phi (x + e) + w``. The first may also be
        one variance for each row. They whiten the noise, and say how large a residual may be.
    n_samples : int, optional
        The number of grid points on each manifold; by default as many as its length calls for.
    n_starts : int
        The number of nearest grid points from which a descent starts. More are tried where the
        residual is larger than the noise can explain.
    max_iter : int
        The most steps of a descent; 0 keeps the nearest grid point.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.

    References
    ----------
    M. A. Davenport, M. F. Duarte, M. B. Wakin, J. N. Laska, D. Takhar, K. F. Kelly and
    R. G. Baraniuk, "The smashed filter for compressive classification and target recognition",
    Proc. SPIE 6498, Computational Imaging V, 2007.

    Examples
    --------
    >>> from cssim import Disk, Gaussian, Square
    >>> Phi = Gaussian(6).draw(256)
    >>> classifier = GMLC(Phi).fit({"disk": Disk(), "square": Square()})
    >>> classifier.predict(Square().sample(2) @ Phi.T).tolist()
    ['square', 'square']
    """

    def fit(
        self,
        X: ArrayLike | SignalModel | Sequence[SignalModel] | Mapping[Any, SignalModel],
        y: ArrayLike | None = None,
    ) -> Self:
        """Index the measurements of each class.

        Parameters
        ----------
        X : array_like of shape (n, N), signal model, or list or dict of signal models
            The signals themselves, not their measurements. They may be an array, a model with
            labels such as a union, or a dict from each label to a model or an array.
        y : array_like, optional
            The label of each signal, or of each model in a list.
        """
        source: Any = X
        if isinstance(X, Mapping):
            source = Union(list(X.values()), list(X))
        elif isinstance(X, Sequence) and X and isinstance(X[0], SignalModel):
            source = Union(list(source), None if y is None else list(np.ravel(y)))
            y = None  # The union holds the labels now.
        self._fit(source)
        count = len(self._manifolds or self._samples)
        self.classes_, self._class_of = as_labels(self.labels_ if y is None else y, count)
        if len(self.classes_) < 2:
            raise InputError(f"GMLC needs two classes or more, but all are {self.classes_[0]}")
        return self

    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n,) labels of (n, M) measurements."""
        index = self.match(Y).index
        return self.classes_[self._class_of[index]]
