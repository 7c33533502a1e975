"""The results of a run, as a program or a notebook sees them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.study.report import ranking, text_tables
from cssim.study.report.finished_run import FinishedRun
from cssim.study.storage.run_designs import RunDesigns
from cssim.study.storage.store import Store, study_folder

if TYPE_CHECKING:  # These are slow to import, and many programs need none of them.
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from cssim.sensing.base import Designer
    from cssim.tasks.decoder import Decoder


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
    verdicts : list of dict
        For each target and setting, the ``sentence`` that names the winner, and its parts.
    failures, notes : list of str
        Why points failed, and what the designers and the task had to say.
    winner : Decoder or None
        The winning design with its decoder, if `run` has just confirmed one on a ``reserve``.
        Of a stored run, `Decoder.load` reads it from the folder.
    """

    winner: "Decoder | None" = None
    _designs: RunDesigns

    @classmethod
    def from_store(cls, store: Store, number: int | None = None) -> Self:
        """Read a finished run, by default the last, and note where its designs are."""
        results = super().from_store(store, number)
        results._designs = RunDesigns(results.record, store)
        return results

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

    def design(
        self,
        label: str,
        M: int | None = None,
        settings: Mapping[str, Any] | None = None,
        draw: int = 0,
    ) -> "Designer":
        """Return a design of the study, fitted with the very matrix that was scored.

        Parameters
        ----------
        label : str
            Its name in the ``sensing`` column of `table`.
        M : int, optional
            Its number of rows, if it was scored at several.
        settings : dict, optional
            The values of those swept keys that change the design, as they stand in `table`.
        draw : int
            Which of a random design's matrices, or which repeat's training set, counted from 0.

        Returns
        -------
        Designer
            With hardware, it has ``patterns_`` and ``mixing_`` too.
        """
        return self._designs.find(label, M, settings or {}, draw)

    def plot(
        self,
        metric: str | None = None,
        *,
        ax: "Axes | None" = None,
        designs: str | Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        x: Literal["M", "M/N", "frames", "bits"] = "M",
    ) -> "Figure":
        """Plot a metric with its 95% intervals.

        Parameters
        ----------
        metric : str, optional
            By default the main one.
        ax : matplotlib.axes.Axes, optional
            Where to draw, with all settings together. By default a new figure has a panel for each.
        designs : str or list of str, optional
            The labels of the designs to show; by default all.
        settings : dict, optional
            For some swept keys, the value or the list of values to show, as they stand in `table`:
            ``{"noise.snr_db": [10, 20], "task.solver": "omp"}``.
        x : {"M", "M/N", "frames", "bits"}
            What runs across. Frames need ``hardware``, and bits need a quantiser. If the study does
            not vary M, the default shows a swept number instead, or else the designs side by side.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from matplotlib import pyplot

        from cssim.study.report import metric_plots, style

        name = metric or next(iter(self.metrics))
        if name not in self.metrics:
            raise InputError(f"there is no metric {name!r}, only {', '.join(self.metrics)}")
        if x not in metric_plots.COST_LABELS:
            raise InputError(f"x is one of {', '.join(metric_plots.COST_LABELS)}, not {x!r}")
        for key in settings or {}:
            if key not in self.record["swept"]:
                swept = ", ".join(self.record["swept"]) or "nothing"
                raise InputError(f"{key!r} was not swept: this study sweeps {swept}")
        chosen = self._only(
            {**(settings or {}), **({} if designs is None else {"sensing": designs})}
        )
        rows = [row for row in chosen.record["table"] if row["metric"] == name]
        if not rows:
            raise InputError(f"no such point finished with a {name}, so there is nothing to plot")
        chosen.costs(rows, x)  # If they are unknown, this raises before a window is opened.
        with style.styled():
            figure = pyplot.figure() if ax is None else cast("Figure", ax.figure.figure)
            metric_plots.curves(ax or figure, chosen, self.metrics[name], x)
            style.add_missing_fonts(figure)
        return figure

    def __repr__(self) -> str:
        parts = [f"Results of {self.record['scenario']['name']}"]
        if tally := ranking.tally(self):
            parts.append(tally)
        else:
            parts += [" ".join([each["sentence"], *each["remarks"]]) for each in self.verdicts]
        if table := text_tables.summary_table(self):
            parts.append(text_tables.as_text(table))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        from cssim.study.report.html import notebook_summary

        return notebook_summary(self)

    def _only(self, choice: Mapping[str, Any]) -> FinishedRun:
        """Return the run with only those rows of its table that have the chosen values."""
        table = self.record["table"]
        for column, wanted in choice.items():
            present = list(dict.fromkeys(row[column] for row in self.record["table"]))
            is_one = isinstance(wanted, str | Mapping) or not isinstance(wanted, Iterable)
            values = [wanted] if is_one else list(wanted)
            for value in values:
                if value not in present:
                    known = ", ".join(map(repr, present))
                    raise InputError(f"there are no results for {column} = {value!r}, only {known}")
            table = [row for row in table if row[column] in values]
        return FinishedRun(self.number, {**self.record, "table": table}, {})

    def _frame(self, table: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows(table), columns=self.columns(table))
