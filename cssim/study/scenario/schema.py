"""A scenario's keys."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from cssim.acquisition.hardware.base import Hardware
from cssim.acquisition.settings import Noise
from cssim.core.bounds import Bounds, Finite, Share, Whole
from cssim.core.errors import InputError
from cssim.sensing.base import Designer
from cssim.signals.base import SignalModel
from cssim.tasks.base import Task

MAX_POINTS = 50_000
MAX_TRIALS = 10**8
Count = Annotated[int, Bounds(ge=1, le=MAX_TRIALS)]
Matrices = Annotated[int, Bounds(ge=1, le=100_000)]


@dataclass(frozen=True)
class Range:
    """Evenly spaced values; `stop` is included."""

    start: Finite
    stop: Finite
    step: Finite = 1

    def __post_init__(self) -> None:
        if not self.step or (self.stop - self.start) / self.step < 0:
            raise InputError(
                f"steps of {self.step:g} never lead from {self.start:g} to {self.stop:g}"
            )
        count = (self.stop - self.start) / self.step + 1
        if count > MAX_POINTS:
            raise InputError(f"{count:,.0f} values are more than the limit of {MAX_POINTS:,}")

    def values(self) -> list[Any]:
        """Return the values: whole numbers if all are whole, and 0.3 rather than 0.1 + 0.2."""
        start, stop, step = (Decimal(repr(value)) for value in (self.start, self.stop, self.step))
        kind = float if start % 1 or step % 1 else int
        return [kind(start + k * step) for k in range(int((stop - start) / step) + 1)]


@dataclass(frozen=True)
class Adaptive:
    """Trials that double from `min` until the interval is within `precision` of the estimate."""

    min: Count = 200
    max: Count = 100_000
    precision: Share = 0.1

    def __post_init__(self) -> None:
        if self.min > self.max:
            raise InputError(f"min ({self.min}) is above max ({self.max})")


@dataclass(frozen=True)
class DesignEntry:
    """The keys that any entry of ``sensing`` may have besides its designer's own.

    Parameters
    ----------
    label : str, optional
        Its name in tables and plots; by default its kind.
    delta : float, optional
        For a designer with no delta of its own: use the fewest rows that keep every training
        secant within delta.
    """

    label: str | None = None
    delta: Share | None = None


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A study.

    Parameters
    ----------
    name : str
        The report's title, and the folder under ``results/``; by default the file's name.
    description : str
        A sentence or two for the report.
    seed : int
        The source of all test signals, noise and random matrices.
    signal : signal
        The signal model.
    test : signal, optional
        Another source of test signals. By default they come from `signal`, and never overlap
        the training signals.
    train : int, optional
        Signals for the design and the task to learn from. By default 1,000, or half of a
        smaller set; of a recording, every window of its earlier stretch.
    sensing : list of designers
        The designs to compare.
    measurements : list of int, range, "auto" or "race", optional
        The values of M. ``auto`` searches for the M at which each design meets the target, and
        ``race`` also drops the designs that cannot win. Without it, each design chooses its own.
    task : task
        What is done with the measurements, and scored.
    hardware : hardware, optional
        The device. Every design is made into patterns that it can show.
    noise : dict
        The sensor's noise and its quantiser.
    sweep : dict
        Dotted keys, each with a list or range of values. Every combination is run.
    trials : int, or dict, optional
        Test signals, or test secants, at each point; by default 1,000. The ``image`` task goes
        through all its pictures by default, as often as it takes to make 10 trials.
    draws : int, optional
        Matrices that a random design's trials are spread over. By default 50 new ones for every
        10,000 trials, or 25 in all if each needs a fit.
    repeats : int
        Training sets that a learned design is fitted on.
    target : dict
        Metrics, each with a value to reach; the M that each design needs is reported.
    reserve : float, optional
        The share of the test signals that is kept out of the study. The winner alone is scored on
        them, and saved with its decoder.
    compare : list of pairs of labels, optional
        Designs to compare trial by trial; by default the first with each other.
    pictures : list of int, optional
        The values of M at which montages and other pictures are made; by default the middle one.
    plugins : list of paths
        Python files that register components. They are run, so use only files that you trust.
    """

    name: str = "study"
    description: str = ""
    seed: Whole = 0
    signal: SignalModel
    test: SignalModel | None = None
    train: Count | None = None
    sensing: list[Designer]
    measurements: list[Count] | Range | Literal["auto", "race"] | None = None
    task: Task
    hardware: Hardware | None = None
    noise: Noise | None = None
    sweep: dict[str, list[Any] | Range] | None = None
    trials: Count | Adaptive | None = None
    draws: Matrices | None = None
    repeats: Matrices = 1
    target: dict[str, Finite] | None = None
    reserve: Share | None = None
    compare: list[tuple[str, str]] | None = None
    pictures: list[Count] | None = None
    plugins: list[Path] | None = None
