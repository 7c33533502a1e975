"""A finished run, read from its store: all that the tables and figures are made from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from cssim.core.errors import InputError
from cssim.study.storage.run_record import PointRecord, Row, RunRecord, Verdict
from cssim.study.storage.store import Store
from cssim.tasks.base import Metric
from cssim.tasks.pictures import Picture

#: The columns of each table that stand before the swept keys, and those that stand after them.
_COLUMNS = {
    "table": (["sensing", "M"], ["metric", "mean", "low", "high", "trials", "draws"]),
    "comparisons": (
        ["sensing", "versus", "M"],
        ["metric", "difference", "low", "high", "trials", "better"],
    ),
    "needed": (["sensing"], ["metric", "target", "M", "low", "high"]),
}
_POINTS_NAMED = 3


@dataclass(repr=False)
class FinishedRun:
    """The record and the pictures of one run. `cssim.Results` adds data frames and plots.

    Attributes
    ----------
    number : int
        The run's number in its store.
    record : dict
    pictures : dict
        The pictures of the points that have some, by their names in the store.
    """

    number: int
    record: RunRecord
    pictures: dict[str, list[Picture]]

    @classmethod
    def from_store(cls, store: Store, number: int | None = None) -> Self:
        """Read a finished run; by default the last."""
        for run in reversed(store.runs()):
            if number not in (None, run):
                continue
            record = store.record(run)
            if "table" in record:
                keys = {point["pictures"] for point in record["points"] if point["pictures"]}
                return cls(run, record, {key: store.pictures(key) for key in keys})
        which = "" if number is None else f" number {number}"
        raise InputError(
            f"{store.path} holds no finished run{which}; run the scenario again to finish one"
        )

    @property
    def verdicts(self) -> list[Verdict]:
        """The design that needs the fewest rows, for each target and setting."""
        return self.record.get("verdicts", [])

    @property
    def failures(self) -> list[str]:
        """A line for each reason why points failed."""
        return self._lines(lambda point: [point["failure"]["message"]] if point["failure"] else [])

    @property
    def notes(self) -> list[str]:
        """A line for each thing that a designer or the task had to say."""
        return self._lines(lambda point: point["notes"])

    @property
    def metrics(self) -> dict[str, Metric]:
        """The metrics by name, the main one first."""
        return {metric["name"]: Metric(**metric) for metric in self.record["metrics"]}

    @property
    def targets(self) -> dict[str, float]:
        """The value that each metric under ``target`` is to reach."""
        return self.record["scenario"].get("target", {})

    def columns(self, table: str) -> list[str]:
        """Return the names of the columns of "table", "comparisons" or "needed"."""
        before, after = _COLUMNS[table]
        has_frames = any("frames" in row for row in self.rows(table)[:1])
        return [*before, *self.record["swept"], *after, *(["frames"] if has_frames else [])]

    def rows(self, table: str) -> list[Row]:
        """Return the rows of "table", "comparisons" or "needed"."""
        return self.record[table]  # type: ignore[literal-required]

    def legend(self, label: str) -> str:
        """Return a design's label, with the kind of fit where its designer has several."""
        points = [point for point in self.record["points"] if point["sensing"] == label]
        methods = dict.fromkeys(point["method"] for point in points)
        unsaid = [method for method in methods if method.lower() not in label.lower()]
        return f"{label} ({', '.join(unsaid)})" if unsaid else label

    def _lines(self, messages_of: Callable[[PointRecord], list[str]]) -> list[str]:
        """Return each distinct message once, after the names of the first points that have it."""
        points_with: dict[str, list[str]] = {}
        for point in self.record["points"]:
            for message in messages_of(point):
                points_with.setdefault(message, []).append(point["name"])
        lines = []
        for message, names in points_with.items():
            unnamed = len(names) - _POINTS_NAMED
            others = f" and {unnamed} more" if unnamed > 0 else ""
            lines.append(f"{'; '.join(names[:_POINTS_NAMED])}{others}: {message}")
        return lines
