"""The decoder in a design file.

To the entries of `cssim.sensing.design_file` it adds ``decoder_format``, the version of this part,
and ``decoder``, a JSON text written by `cssim.core.codec`. That text holds the fields of `Fitted`,
or else a sentence on why there is no decoder. A reader of designs ignores both. Only registered
components are built from the file, so it cannot choose which code runs.
"""

import importlib
import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.noise import NoiseCovariance
from cssim.core.codec import decode, encode
from cssim.core.errors import InputError
from cssim.core.registry import Role, registered
from cssim.core.validation import Array
from cssim.files.contents import Contents
from cssim.reconstruction.base import Kept
from cssim.signals.base import Samples, SignalModel
from cssim.signals.dictionaries.base import as_dictionary

FORMAT_VERSION = 1

#: Components by role and kind, such as those of some plug-in files.
Catalogue = Mapping[Role, Mapping[str, Callable[..., Any]]]
#: Where cssim's own components of each role are defined.
_PACKAGES = {
    "task": "cssim.tasks",
    "solver": "cssim.reconstruction",
    "signal": "cssim.signals",
    "dictionary": "cssim.signals.dictionaries",
}


@dataclass(frozen=True)
class Named:
    """A component as a file holds it. Its `options` may hold further ones."""

    role: Role
    kind: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Fitted:
    """A fitted decoder as plain data.

    Attributes
    ----------
    task : Named or None
        None for a task that cannot be built again from a name.
    kept : dict
        What `Task.keep` returned.
    signals : dict
        The arguments of `SavedSignals`.
    Phi, mixing, covariance, offset, is_complex
        What the `Acquisition` tells a decoder.
    scale : float
        `Phi` is this multiple of the patterns, or of the design if there is no hardware.
    unmixing : ndarray of shape (M + 1, M), or None
        With hardware, ``Y @ unmixing[:-1] + unmixing[-1]`` gives the patterns' readings.
    lengths : tuple of float
        The least and the greatest length of a training signal's measurements by `Phi`.
    """

    task: Named | None
    kept: Kept
    signals: dict[str, Any]
    Phi: Array
    mixing: Array | None
    covariance: tuple[Any, float]
    offset: complex
    is_complex: bool
    scale: float
    unmixing: Array | None
    lengths: tuple[float, float]

    def acquisition(self) -> Acquisition:
        """Return the acquisition as a decoder sees it. It adds no noise of its own."""
        no_signals = np.zeros((1, self.Phi.shape[1]), complex if self.is_complex else float)
        X = self.kept.get("train", {}).get("X", no_signals)
        acquisition = Acquisition(self.Phi, X, offset=self.offset)
        acquisition.Phi = self.Phi
        acquisition.mixing = self.mixing
        acquisition.covariance = NoiseCovariance(*self.covariance)
        return acquisition

    def model(self, catalogue: Catalogue | None = None) -> SignalModel:
        """Return what is known of the signals."""
        return SavedSignals(**build(self.signals, catalogue))


class SavedSignals(SignalModel):
    """What a decoder knows of a signal model, with none of its signals.

    Parameters
    ----------
    shape, offset, prefers_sparse_recovery
        As in `SignalModel`.
    dictionary : Dictionary, (K, N) atoms, or None
    sparsity : int or None
    continuous : SignalModel or bool
        The model itself if it is continuous, or True if it is but could not be saved.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        offset: float | None,
        prefers_sparse_recovery: bool,
        dictionary: Any,
        sparsity: int | None,
        continuous: Any,
    ) -> None:
        self.shape = shape
        self.offset = offset
        self._prefers_sparse_recovery = prefers_sparse_recovery
        self._continuous = continuous
        self.labels = getattr(continuous, "labels", None)
        if dictionary is not None:
            self.dictionary = as_dictionary(dictionary)
        if sparsity is not None:
            self.sparsity = sparsity

    @property
    def prefers_sparse_recovery(self) -> bool:
        """Whether the default solver is a sparse one."""
        return self._prefers_sparse_recovery

    @property
    def manifolds(self) -> tuple[Any, ...]:
        """The manifolds of a continuous model."""
        if self._continuous is True:
            raise InputError("its manifold was given as an object, or is read from a file")
        return self._continuous.manifolds if self._continuous else ()

    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Refuse: there are no signals."""
        raise InputError("a saved decoder cannot draw signals")


def build(value: Any, catalogue: Catalogue | None = None) -> Any:
    """Return a value in which each `Named` has been replaced by its component."""
    if isinstance(value, Named):
        return _component(value, catalogue)(**build(value.options, catalogue))
    if isinstance(value, dict):
        return {name: build(item, catalogue) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(build(item, catalogue) for item in value)
    return value


def _component(named: Named, catalogue: Catalogue | None) -> Callable[..., Any]:
    """Return a registered component. Only cssim's own modules are imported to look for it."""

    def known() -> dict[str, Callable[..., Any]]:
        return {**registered(named.role), **(catalogue or {}).get(named.role, {})}

    package = importlib.import_module(_PACKAGES.get(named.role, "cssim.acquisition"))
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    while named.kind not in known():
        module = next(modules, None)
        if module is None:
            raise InputError(
                f"its decoder needs the {named.role} {named.kind!r}, which is a plug-in: "
                "import that first, or name its file with --plugin"
            )
        importlib.import_module(module.name)
    return known()[named.kind]


def add_decoder(entries: dict[str, Any], fitted: Fitted | str) -> None:
    """Add a decoder, or the reason why there is none, to the entries of a design's archive."""
    text = json.dumps(encode(fitted, entries))
    entries |= {"decoder_format": FORMAT_VERSION, "decoder": text}


def read_decoder(contents: Contents) -> Fitted:
    """Return the decoder in an open design file."""
    if "decoder_format" not in contents.entries:
        raise InputError("it holds no decoder: cssim recommend writes a design.npz that does")
    version = contents.select("decoder_format").read().item()
    if version != FORMAT_VERSION:
        raise InputError(
            f"its decoder is in format {version}, but this cssim reads "
            f"format {FORMAT_VERSION}: upgrade cssim"
        )
    data = json.loads(contents.select("decoder").read().item())
    fitted = decode(data, lambda name: contents.select(name).read(), [Fitted, Named])
    if isinstance(fitted, str):
        raise InputError(f"it holds only a design, as {fitted}")
    return fitted
