"""The job of fitting a design at some values of M."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from cssim.acquisition.operators import as_counted_rows
from cssim.core.errors import DesignWarning, InputError
from cssim.core.forking import ForkSafeLock
from cssim.core.validation import Array, as_matrix
from cssim.reconstruction.base import Prior
from cssim.sensing.base import PreparedDesigner
from cssim.sensing.smallest import smallest_design
from cssim.sensing.trained.buildable import Buildable
from cssim.study.trials.compiling import work_clock
from cssim.study.trials.data import Source
from cssim.study.trials.recipe import Recipe
from cssim.study.trials.remembering import remember_last
from cssim.study.trials.score_job import Failure

#: What the store keeps of a design: what there is to say about it, and the arrays of
#: `StoredDesign` if it has any.
Stored = tuple[dict[str, Any], list[Array]]
#: Each may hold a few copies of the training signals, and few designs are searched at one time.
_KEPT_FITTERS = 4
_one_fit_at_a_time = ForkSafeLock()  # Catching warnings is not thread-safe.


def training_data(source: Source, learns_from: str, repeat: int) -> tuple[Array, Array | None]:
    """Return the X and y that a designer is fitted on."""
    if learns_from == "atoms":
        return source.trained_model(repeat).dictionary.atoms, None  # type: ignore[attr-defined]
    train = source.train(repeat)
    return train.X, train.labels


@dataclass(frozen=True)
class Fit:
    """Fit one matrix for each of some values of M, sharing what they have in common.

    In the process that holds the store, `keep` is given each design as soon as it is made. A search
    comes back for further values of M, so it gives the fit's `key`, and the shared work is kept.
    """

    recipe: Recipe = field(compare=False)
    draw: int = field(compare=False)
    rows: list[int | None] = field(compare=False)
    prior: Prior | None = field(default=None, compare=False)
    keep: Callable[[int | None, Stored], None] | None = field(default=None, compare=False)
    key: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.recipe, self.draw, self.rows, self.prior, None, self.key)

    def run(self, source: Source) -> list[Stored | Failure]:
        """Return what to store for each M."""
        fit = _kept_fitter(source, self) if self.key else self._fitter(source)
        results: list[Stored | Failure] = []
        for M in self.rows:
            started = work_clock()
            try:
                with _one_fit_at_a_time, warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always", UserWarning)
                    design = fit(M)
                info, arrays = _stored(design, M, source, caught)
            except Exception as error:
                results.append(Failure.of(error))
                continue
            stored = (info | {"seconds": work_clock() - started}, arrays)
            results.append(stored)
            if self.keep:
                self.keep(M, stored)
        return results

    def _fitter(self, source: Source) -> Callable[[Any], Any]:
        """Return a function from M to the fitted design, or to the reason why there is none."""
        designer = clone(self.recipe.designer_for(source, self.draw, self.prior))
        shares_its_work = isinstance(designer, PreparedDesigner)
        if self.recipe.hardware and not designer.makes_patterns:
            designer = Buildable(designer, self.recipe.hardware, shape=source.model.shape)
        shared = training_data(source, designer.learns_from, self.draw % source.repeats)
        data = partial(self.recipe.lend, shared)

        def smallest(_: None) -> Any:
            signals, labels = data()
            try:
                return smallest_design(designer, signals, self.recipe.delta or 0, labels)
            except InputError as error:  # That no M will do is a finding, and not a failure.
                return str(error)

        if self.recipe.delta:
            return smallest
        if self.rows == [None]:
            return lambda _: designer.fit(*data())
        if shares_its_work or self.recipe.thread_safe:
            return designer.fitter(*data())
        # A plug-in may change its data in place, so each fit gets the data afresh.
        return lambda M: designer.sweep(*data(), rows=[M])[0]


@remember_last(_KEPT_FITTERS)
def _kept_fitter(source: Source, fit: Fit) -> Callable[[Any], Any]:
    return fit._fitter(source)


def _stored(
    design: Any, M: int | None, source: Source, caught: list[warnings.WarningMessage]
) -> Stored:
    if isinstance(design, str):
        return {"rows": None, "notes": [design]}, []
    original = getattr(design, "design", design)
    certificate = getattr(original, "certificate_", None)
    if getattr(certificate, "interrupted", False):
        raise KeyboardInterrupt
    matrix = as_matrix(design, "the design")
    N = source.model.n_features
    if matrix.shape[1] != N or len(matrix) > (M or len(matrix)):
        raise InputError(f"the design has shape {matrix.shape}, not ({M or 'M'}, {N})")
    counted = as_counted_rows(matrix, np.iscomplexobj(source.train(0).X), M)

    # A certificate says what its DesignWarning says, and more briefly.
    notes = [
        str(warning.message)
        for warning in caught
        if issubclass(warning.category, UserWarning | RuntimeWarning)
        and not (certificate and warning.category is DesignWarning and not certificate.converged)
    ]
    if not getattr(certificate, "converged", True):
        notes.append(str(certificate))
    if counted.dtype != matrix.dtype:
        notes.append("each complex row counts as two, as the signals are real")
    if M and len(counted) < M:
        notes.append(f"the design has only {len(counted)} rows")
    if design.is_from_outside:
        notes.append(_outside_note(design))
    info = {
        "rows": len(counted),
        "method": str(getattr(original, "description", "")),
        "certificate": str(certificate or ""),
        "notes": list(dict.fromkeys(notes)),
        "digests": design.known_digests(),
    }
    if getattr(design, "hardware_", None) is None:
        return info, [counted]
    return info, [matrix, design.patterns_, design.mixing_]


def _outside_note(design: Any) -> str:
    if design.known_digests() is None:
        return "made outside the study, so cssim cannot tell whether it has seen the test signals"
    return "made outside the study"
