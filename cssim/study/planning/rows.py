"""The values of M at which a design is studied."""

from typing import Any

from cssim.core.errors import InputError
from cssim.study.scenario.component_spec import Spec

#: A designer that has one of these parameters set finds its own number of rows.
_CHOOSES_ROWS = ("delta", "mu", "estimator")


def has_own_size(designer: Any, spec: Spec, delta: float | None) -> bool:
    """Return whether a design's M is settled, so that a search leaves it as it is."""
    is_sized = delta or spec.given.get("n_components")
    return bool(is_sized) or "n_components" not in designer.get_params(deep=False)


def rows_of(
    designer: Any, spec: Spec, delta: float | None, measurements: list[int], N: int
) -> list[int | None]:
    """Return a design's values of M, rising; None stands for the number that it chooses itself.

    `delta` is that of the design's entry in the scenario, and `measurements` are the scenario's.
    """
    options = designer.get_params(deep=False)
    named_rows = spec.given.get("n_components")
    if "n_components" not in options:
        if delta:
            raise InputError("this design has a fixed size, so it cannot be given a delta")
        return [None]
    if delta:
        if measurements or named_rows:
            raise InputError(
                "delta chooses M here, so it cannot go with measurements or n_components"
            )
        return [None]
    if measurements and named_rows is not None:
        raise InputError("M comes from measurements: leave out n_components, or measurements")
    own = options["n_components"] or getattr(options.get("estimator"), "n_components", None)
    rows = measurements or ([own] if isinstance(own, int) else [])
    if not rows:
        is_fixed = not (designer.is_random or designer.is_learned or hasattr(designer, "draw"))
        if is_fixed or any(options.get(name) is not None for name in _CHOOSES_ROWS):
            return [None]
        raise InputError("how many rows? Give the scenario measurements, or this design a delta")
    if rows[-1] > N:
        raise InputError(f"M = {rows[-1]:,} is above the signal length N = {N:,}")
    return list(rows)
