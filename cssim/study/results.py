"""The results of a run, as a notebook or a report sees them."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from cssim.core.errors import InputError
from cssim.study.storage.store import FILE_NAME, Store, study_folder
from cssim.tasks.base import Metric
from cssim.tasks.pictures import Picture, restore

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Results:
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
    """

    number: int
    record: dict[str, Any]
    pictures: dict[str, list[Picture]]

    @classmethod
    def load(cls, folder: str | os.PathLike[str], run: int | None = None) -> Self:
        """Open a stored run, by default the last, whichever release of cssim computed it."""
        path = study_folder(folder)
        frozen = not all(os.access(part, os.W_OK) for part in (path, path / FILE_NAME))
        with Store(path, frozen) as store:
            return cls.from_store(store, run)

    @classmethod
    def from_store(cls, store: Store, number: int | None = None) -> Self:
        """Read a finished run; by default the last."""
        finished = (run for run in reversed(store.runs()) if "table" in store.record(run))
        if (found := next((run for run in finished if number in (None, run)), None)) is None:
            which = "no finished run" + (f" number {number}" if number else "")
            raise InputError(f"{store.path} holds {which}; run the scenario again to finish one")
        record = store.record(found)
        keys = {point["pictures"] for point in record["points"]} - {None}
        pictures = {key: restore(store.info(key), store.arrays(key)) for key in keys}
        return cls(found, record, pictures)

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

    @property
    def failures(self) -> list[str]:
        """A line for each reason why points failed."""
        return self._grouped(
            lambda point: [point["failure"]["message"]] if point["failure"] else []
        )

    @property
    def notes(self) -> list[str]:
        """A line for each thing that a designer or the task had to say."""
        return self._grouped(lambda point: point["notes"])

    @property
    def metrics(self) -> dict[str, Metric]:
        """The metrics by name, the main one first."""
        return {metric["name"]: Metric(**metric) for metric in self.record["metrics"]}

    def columns(self, table: str) -> list[str]:
        """Return the names of the columns of "table", "comparisons" or "needed"."""
        before, after = {
            "table": ("sensing M", "mean low high trials draws"),
            "comparisons": ("sensing versus M", "difference low high trials better"),
            "needed": ("sensing", "target M low high"),
        }[table]
        return [*before.split(), *self.record["swept"], "metric", *after.split()]

    def legend(self, label: str) -> str:
        """Return a design's label, with the kind of fit where its designer has several."""
        points = self.record["points"]
        methods = dict.fromkeys(
            p["method"] for p in points if p["sensing"] == label and p["method"]
        )
        unsaid = [method for method in methods if method.lower() not in label.lower()]
        return f"{label} ({', '.join(unsaid)})" if unsaid else label

    def plot(self, metric: str | None = None) -> "Figure":
        """Plot a metric, by default the main one, with its 95% intervals."""
        from matplotlib import pyplot

        from cssim.study.report.metric_plots import curves
        from cssim.study.report.style import styled

        name = metric or next(iter(self.metrics))
        if name not in self.metrics:
            raise InputError(f"there is no metric {name!r}, only {', '.join(self.metrics)}")
        if not self.record["table"]:
            raise InputError("no point finished, so there is nothing to plot")
        with styled():
            return curves(pyplot.figure(), self, self.metrics[name])

    def __repr__(self) -> str:
        return f"Results of {self.record['scenario']['name']}\n{self.table}"

    def _repr_html_(self) -> str:
        return self.table.to_html(max_rows=60)

    def _frame(self, table: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.record[table], columns=self.columns(table))

    def _grouped(self, messages: Any) -> list[str]:
        names: dict[str, list[str]] = {}
        for point in self.record["points"]:
            for message in messages(point):
                names.setdefault(message, []).append(point["name"])
        return [
            f"{'; '.join(some[:3])}{f' and {len(some) - 3} more' * (len(some) > 3)}: {message}"
            for message, some in names.items()
        ]
