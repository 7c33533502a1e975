"""The five kinds of NuMax fit, each with just the parameters that it uses.

A record's `name` is what reports and certificates call that kind.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

SolverName = Literal["factored", "admm"]


@dataclass(frozen=True)
class Convex:
    """The least trace with every secant within `delta`, and `boost` rounds of tighter limits."""

    delta: float
    solver: SolverName
    tol: float
    max_iter: int
    boost: int

    name: ClassVar[str] = "convex"


@dataclass(frozen=True)
class FewestRows:
    """Rows removed from the `convex` optimum, while its trace grows by at most `max_gain`."""

    convex: Convex
    max_gain: float

    name: ClassVar[str] = "fewest rows"


@dataclass(frozen=True)
class LeastSquares:
    """The least mean squared distortion with `n_components` rows."""

    n_components: int

    name: ClassVar[str] = "rank-limited"


@dataclass(frozen=True)
class WorstCase:
    """The least worst distortion, with at most `max_gain` times the trace of `LeastSquares`."""

    n_components: int
    max_gain: float
    max_iter: int

    name: ClassVar[str] = "worst-case"


@dataclass(frozen=True)
class Boosted:
    """The least loss of a nearest-neighbour task, with the neighbours found anew in each round."""

    n_components: int
    rounds: int

    name: ClassVar[str] = "rank-limited, boosted"


Options = Convex | FewestRows | LeastSquares | WorstCase | Boosted
