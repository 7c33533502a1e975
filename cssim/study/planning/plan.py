"""The points of a study that is ready to run."""

from dataclasses import dataclass, field
from pathlib import Path

from cssim.files.contents import describe
from cssim.study.scenario.sweep import Setting
from cssim.study.trials.data import Source
from cssim.study.trials.recipe import Recipe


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


def design_key(fit: str, M: int | None) -> str:
    """Return the name in the store of a fit's matrix at one M."""
    return f"{fit}/{M}"


@dataclass
class Plan:
    """A study that is ready to run: its points, and the files that it reads."""

    settings: list[Setting]
    points: list[Point] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)

    @property
    def signals(self) -> list[str]:
        """A sentence on each distinct set of signals."""
        sources = dict.fromkeys(point.source for point in self.points)
        return list(dict.fromkeys(map(_describe, sources)))


def _describe(source: Source) -> str:
    model = source.model
    if source.shares_population:
        total = len(model.population or ())
        held_out = len(source.held_out(0))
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
        test = describe(len(source.held_out(0)), model.shape)
    if source.test_model is not None:
        test += source.test_model.remarks
    return f"{describe(source.n_train, model.shape)}{model.remarks} to train on, and {test} to test"
