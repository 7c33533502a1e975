"""The points of a study that is ready to run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cssim.files.contents import describe
from cssim.study.scenario.sweep import Setting
from cssim.study.trials.data import Source
from cssim.study.trials.recipe import Recipe
from cssim.study.trials.schedule import Schedule
from cssim.tasks.base import Metric

#: The winner meets each reserved signal once, or at least this many of them.
_RESERVED_TRIALS = 10_000


@dataclass(eq=False)
class Point:
    """One design at one M in one setting.

    Attributes
    ----------
    key : str
        The fingerprint of all that its trials depend on.
    fits : list of str
        The fingerprint of the fit of each of its matrices, apart from M; empty if they are drawn.
    priors : list of str
        The fingerprint of what the task learns from each training set; empty if it learns nothing.
    checkpoints : list of int
        The numbers of trials at which it may stop.
    pictured : bool
        Whether pictures are made at this point.
    reads_files : bool
        Whether its designer opens a file, and so must be fitted where the file is.
    """

    label: str
    setting: Setting
    source: Source
    recipe: Recipe
    key: str
    fits: list[str]
    priors: list[str]
    checkpoints: list[int]
    batch_size: int
    pictured: bool
    reads_files: bool

    @property
    def name(self) -> str:
        """The point in words."""
        rows = {} if self.recipe.M is None else {"M": self.recipe.M}
        values = [f"{key} = {value}" for key, value in (rows | self.setting.swept).items()]
        return ", ".join([self.label, *values])

    @property
    def design_keys(self) -> list[str]:
        """The names of its fitted matrices in the store."""
        return [design_key(fit, self.recipe.M) for fit in self.fits]

    @property
    def targets(self) -> dict[Metric, float]:
        """Those of its metrics that have a target, with the value to reach."""
        target = self.setting.scenario.target or {}
        return {each: target[each.name] for each in self.recipe.metrics if each.name in target}

    @property
    def problem(self) -> dict[str, Any]:
        """The swept values that change the problem, and not only the design or the decoder."""
        own = ("sensing.", f"task.{self.recipe.task.decoder_key}.")
        swept = self.setting.swept
        return {key: value for key, value in swept.items() if not f"{key}.".startswith(own)}

    @property
    def problem_key(self) -> str:
        """What is equal for the points that compete with each other."""
        return repr(self.problem)

    def on_reserve(self) -> "Point":
        """Return the point at which its first matrix meets the reserved signals."""
        source = replace(self.source, key=f"{self.source.key}/reserved", is_reserved=True)
        trials = self.checkpoints[-1]
        if source.pool is not None and source.cases is None and not self.recipe.task.uses_pairs:
            trials = min(len(source.held_out(0)), max(trials, _RESERVED_TRIALS))
        return replace(
            self,
            source=source,
            recipe=replace(self.recipe, schedule=Schedule(1)),
            key=f"{self.key}/reserved",
            fits=self.fits[:1],
            checkpoints=[trials],
        )


@dataclass(eq=False)
class Searched:
    """One design in one setting, whose values of M are yet to be chosen.

    Attributes
    ----------
    first : Point
        Its point with the fewest rows that it allows.
    most_rows : int
    point_at : callable
        Returns its point at some M, the same one each time, or None if it refuses that M.
    """

    first: Point
    most_rows: int
    point_at: Callable[[int], Point | None]


def design_key(fit: str, M: int | None) -> str:
    """Return the name in the store of a fit's matrix at one M."""
    return f"{fit}/{M}"


@dataclass
class Plan:
    """A study that is ready to run: its points, and the files that it reads.

    A design whose M is searched for stands among the points with its first one.
    """

    settings: list[Setting]
    points: list[Point] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)
    searches: dict[Point, Searched] = field(default_factory=dict)

    @property
    def signals(self) -> list[str]:
        """A sentence on each distinct set of signals."""
        sources = dict.fromkeys(point.source for point in self.points)
        return list(dict.fromkeys(map(_describe, sources)))


def _describe(source: Source) -> str:
    if not source.reserve or source.pool is None:
        return _describe_split(source)
    reserved = len(source.test_parts(0)[1])
    return (
        f"{_describe_split(source)}; {reserved:,} of the test signals are reserved for the winner"
    )


def _describe_split(source: Source) -> str:
    model = source.model
    if source.shares_population:
        total = len(model.population or ())
        held_out = len(source.new_signals(0))
        copies = total - source.n_train - held_out
        parts = f"{source.n_train:,} to train on, {held_out:,} held out"
        if copies:
            parts += f", {copies:,} left out as they repeat training signals"
        return f"{describe(total, model.shape)}{model.remarks}: {parts}"
    if source.cases is not None:
        test = f"{len(source.cases):,} of the task's own"
    elif source.pool is None:
        test = "fresh ones"
    else:
        test = describe(len(source.new_signals(0)), model.shape)
    if source.test_model is not None:
        test += source.test_model.remarks
    return f"{describe(source.n_train, model.shape)}{model.remarks} to train on, and {test} to test"
