"""A finished run, read from its store: all that the tables and figures are made from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from cssim.core.errors import InputError
from cssim.study.scenario.captions import with_choices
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

    @property
    def searched(self) -> bool:
        """Whether M was searched for, so that each curve has its own values of it."""
        return isinstance(self.record["scenario"].get("measurements"), str)

    @property
    def asked_rows(self) -> set[int | None]:
        """The values of M that were run, apart from those that designs chose themselves."""
        return {point["M"] for point in self.record["points"] if not point["chose_M"]}

    @property
    def choice_keys(self) -> list[str]:
        """The swept keys that change only the design or the decoder, whose values compete."""
        return self.record.get("choices", [])

    @property
    def problem_keys(self) -> list[str]:
        """The other swept keys, which change the problem."""
        return [key for key in self.record["swept"] if key not in self.choice_keys]

    def entrant(self, name: str, row: Row) -> str:
        """Return a design's name, with the decoder and the options that it has in a row."""
        return with_choices(name, {key: row[key] for key in self.choice_keys if key in row})

    def swept(self, row: Row) -> Row:
        """Return the swept values of a table's row."""
        return {key: row[key] for key in self.record["swept"]}

    def swept_numbers(self, key: str) -> list[float]:
        """Return a swept key's values in order if all are finite numbers, and else none."""
        values = {row[key] for row in self.record["table"]}
        are_numbers = all(type(value) in (int, float) and math.isfinite(value) for value in values)
        return sorted(values) if are_numbers else []

    def costs(self, rows: list[Row], unit: str) -> list[float]:
        """Return the M of some of the table's rows as "M", "M/N", "frames" or "bits".

        A row whose setting has no hardware, or no quantiser, costs NaN frames or bits.
        """
        if unit == "M":
            return [row["M"] for row in rows]

        def setting(row: Row) -> tuple[object, ...]:
            return tuple(self.swept(row).values())

        points = self.record["points"]
        if unit == "frames":
            counted = [row for row in self.record["table"] if row["metric"] == "frames"]
            frames = {(row["sensing"], row["M"], setting(row)): row["mean"] for row in counted}
            costs = [frames.get((row["sensing"], row["M"], setting(row)), math.nan) for row in rows]
        elif "N" not in points[0]:
            raise InputError(f"this run is too old to know {unit}: run its scenario again")
        elif unit == "M/N":
            N = {setting(point["swept"]): point["N"] for point in points}
            costs = [row["M"] / N[setting(row)] for row in rows]
        else:
            bits = {setting(point["swept"]): point["bits_per_row"] for point in points}
            costs = [row["M"] * (bits[setting(row)] or math.nan) for row in rows]
        if all(map(math.isnan, costs)):
            lacking = "hardware" if unit == "frames" else "noise.bits"
            raise InputError(f"this study sets no {lacking}, so it has no number of {unit}")
        return costs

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
