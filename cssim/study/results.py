"""The results of a run, as a program or a notebook sees them."""

import os
from typing import TYPE_CHECKING, Self

from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.study.report.finished_run import FinishedRun
from cssim.study.storage.store import Store, study_folder

if TYPE_CHECKING:  # Both are slow to import, and many programs need neither.
    import pandas as pd
    from matplotlib.figure import Figure


class Results(FinishedRun):
    """What a study found.

    Attributes
    ----------
    number : int
        The run's number in its store.
    record : dict
        The resolved scenario, the package versions, and each point's notes, certificates and
        timings. ``record["computed"]`` counts the trials that were not in the store already.
    pictures : dict
        The pictures of the points that have some.
    failures, notes : list of str
        Why points failed, and what the designers and the task had to say.
    """

    @classmethod
    def load(cls, folder: str | os.PathLike[str], run: int | None = None) -> Self:
        """Open a stored run, by default the last, whichever release of cssim computed it."""
        with Store(study_folder(folder), read_only=True) as store:
            return cls.from_store(store, run)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each design, M, swept value and metric, as in results.csv."""
        return self._frame("table")

    @cached_property
    def comparisons(self) -> "pd.DataFrame":
        """The differences between designs on the same trials, as in comparisons.csv."""
        return self._frame("comparisons")

    @cached_property
    def needed(self) -> "pd.DataFrame":
        """The M that each design needs to meet each target, as in needed.csv."""
        return self._frame("needed")

    def plot(self, metric: str | None = None) -> "Figure":
        """Plot a metric, by default the main one, with its 95% intervals."""
        from matplotlib import pyplot

        from cssim.study.report import metric_plots, style

        name = metric or next(iter(self.metrics))
        if name not in self.metrics:
            raise InputError(f"there is no metric {name!r}, only {', '.join(self.metrics)}")
        if not self.record["table"]:
            raise InputError("no point finished, so there is nothing to plot")
        with style.styled():
            figure = metric_plots.curves(pyplot.figure(), self, self.metrics[name])
            style.add_missing_fonts(figure)
        return figure

    def __repr__(self) -> str:
        return f"Results of {self.record['scenario']['name']}\n{self.table}"

    def _repr_html_(self) -> str:
        return self.table.to_html(max_rows=60)

    def _frame(self, table: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows(table), columns=self.columns(table))
