"""The job of fitting a design at some values of M."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import clone

from cssim.core.errors import DesignWarning, InputError
from cssim.core.parallel import ForkSafeLock
from cssim.core.validation import Array, as_matrix
from cssim.sensing.base import PreparedDesigner
from cssim.sensing.smallest import smallest_design
from cssim.study.trials.compiling import work_clock
from cssim.study.trials.data import Source
from cssim.study.trials.recipe import Recipe
from cssim.study.trials.score_job import Failure

#: What the store keeps of a design: what there is to say about it, and its matrix if it has one.
Stored = tuple[dict[str, Any], list[Array]]
_one_fit_at_a_time = ForkSafeLock()  # catching warnings is not thread-safe


def training_data(source: Source, learns_from: str, repeat: int) -> tuple[Array, Array | None]:
    """Return the X and y that a designer is fitted on."""
    if learns_from == "atoms":
        return source.trained_model(repeat).dictionary.atoms, None  # type: ignore[attr-defined]
    train = source.train(repeat)
    return train.X, train.labels


@dataclass(frozen=True)
class Fit:
    """Fit one matrix for each of some values of M, sharing what they have in common.

    In the process that holds the store, `keep` is given each design as soon as it is made.
    """

    recipe: Recipe
    draw: int
    rows: list[int | None]
    keep: Callable[[int | None, Stored], None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.recipe, self.draw, self.rows)

    def run(self, source: Source) -> list[Stored | Failure]:
        """Return what to store for each M."""
        fit, results = self._fitter(source), list[Stored | Failure]()
        for M in self.rows:
            start = work_clock()
            try:
                with _one_fit_at_a_time, warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always", UserWarning)
                    design = fit(M)
                info, arrays = _stored(design, M, source.model.n_features, caught)
            except Exception as error:
                results.append(Failure.of(error))
                continue
            results.append(stored := (info | {"seconds": work_clock() - start}, arrays))
            if self.keep:
                self.keep(M, stored)
        return results

    def _fitter(self, source: Source) -> Callable[[Any], Any]:
        """Return a function from M to the fitted design, or to the reason why there is none."""
        designer = clone(self.recipe.designer_for(source, self.draw))
        shared = training_data(source, designer.learns_from, self.draw % source.repeats)
        data = partial(self.recipe.lend, shared)

        def smallest(_: None) -> Any:
            signals, labels = data()
            try:
                return smallest_design(designer, signals, self.recipe.delta or 0, labels)
            except InputError as error:  # that no M will do is a finding, not a failure
                return str(error)

        if self.recipe.delta:
            return smallest
        if self.rows == [None]:
            return lambda _: designer.fit(*data())
        if isinstance(designer, PreparedDesigner):
            return designer.fitter(*data())
        return lambda M: designer.sweep(*data(), rows=[M])[0]


def _stored(design: Any, M: int | None, N: int, caught: list[warnings.WarningMessage]) -> Stored:
    if isinstance(design, str):
        return {"rows": None, "notes": [design]}, []
    matrix, original = as_matrix(design, "the design"), getattr(design, "design", design)
    certificate = getattr(original, "certificate_", None)
    if getattr(certificate, "interrupted", False):
        raise KeyboardInterrupt
    if matrix.shape[1] != N or len(matrix) > (M or len(matrix)):
        raise InputError(f"the design has shape {matrix.shape}, not ({M or 'M'}, {N})")
    notes = [
        str(warning.message)
        for warning in caught
        if issubclass(warning.category, UserWarning | RuntimeWarning)
        and not (certificate and warning.category is DesignWarning)  # said more briefly below
    ]
    if M and len(matrix) < M:
        notes.append(f"the design has only {len(matrix)} rows")
    if not getattr(certificate, "converged", True):
        notes.append(str(certificate))
    return {
        "rows": len(matrix),
        "method": str(getattr(original, "description", "")),
        "certificate": str(certificate or ""),
        "notes": list(dict.fromkeys(notes)),
    }, [matrix]
