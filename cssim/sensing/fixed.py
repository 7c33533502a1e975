"""A sensing matrix that was made elsewhere."""

from pathlib import Path
from typing import ClassVar

from numpy.typing import ArrayLike

from cssim.core.bounds import Count, check_parameters
from cssim.core.errors import InputError
from cssim.core.linalg import real_form
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.base import Designer
from cssim.sensing.design_file import read_matrix, read_training_digests


@register("designer", "file")
class FixedMatrix(Designer):
    """A matrix from a file: a saved design, or an array with one measurement a row.

    Parameters
    ----------
    path : Path
        The file.
    key : str, optional
        Which array, if the file holds several.
    n_components : int, optional
        How many of its leading rows to use; by default all.

    Notes
    -----
    On real signals a complex row measures two numbers, so it becomes two real rows: its real
    part, then its imaginary part.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(Path(folder, "phi.npy"), [[1, 2, 3], [4, 5, 6]])
    ...     design = FixedMatrix(Path(folder, "phi.npy"), n_components=1).fit(np.eye(3))
    >>> design.components_
    array([[1., 2., 3.]])
    """

    is_learned: ClassVar[bool] = False
    is_from_outside: ClassVar[bool] = True

    def __init__(
        self, path: Path, key: str | None = None, n_components: Count | None = None
    ) -> None:
        self.path = path
        self.key = key
        self.n_components = n_components

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse a file that has no such matrix for signals of length N."""
        check_parameters(self)
        self._read(N, real_signals=True)  # This case has the most rows to offer.

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        Phi = self._read(X.shape[1], real_signals=X.dtype.kind != "c")
        self.training_digests_ = read_training_digests(self.path)
        return Phi

    def known_digests(self) -> Array | None:
        """Return the digests that the file holds, if it is a saved design."""
        if hasattr(self, "components_"):
            return super().known_digests()
        return read_training_digests(self.path)

    def _read(self, N: int, real_signals: bool) -> Array:
        Phi = read_matrix(self.path, self.key)
        if Phi.shape[1] != N:
            raise InputError(
                f"the matrix in {self.path} is {len(Phi)} x {Phi.shape[1]}, one measurement a row, "
                f"but the signals have length {N}"
            )
        rows = "rows"
        if real_signals and Phi.dtype.kind == "c":
            Phi = real_form(Phi, complex_signals=False) if Phi.imag.any() else Phi.real.copy()
            rows = "real rows"
        if self.n_components is not None and self.n_components > len(Phi):
            raise InputError(
                f"M = {self.n_components} is above the {len(Phi)} {rows} in {self.path}"
            )
        return Phi[: self.n_components]
