"""Results laid out for reading, the same in the terminal and in the report."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from cssim.study.report import ranking
from cssim.study.report.finished_run import FinishedRun
from cssim.study.scenario.captions import as_typed, key_in_words, value_in_words
from cssim.tasks.base import Metric

if TYPE_CHECKING:  # `cssim report` has no need of the planner and all the components.
    from cssim.study.planning.plan import Plan

#: A notebook, and `repr`, show at most this many rows of a table.
SUMMARY_ROWS = 40


class Table(NamedTuple):
    """Rows of text under a title. `bold` holds the numbers of the rows that stand out."""

    title: str
    header: list[str]
    rows: list[list[str]]
    bold: Collection[int] = ()


def as_text(table: Table) -> str:
    """Return the first rows of a table as plain text."""
    rows = [table.header, *table.rows[:SUMMARY_ROWS]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(table.rows) > SUMMARY_ROWS:
        lines.append(f"... and {len(table.rows) - SUMMARY_ROWS:,} more rows")
    return "\n".join([table.title, *lines])


def with_interval(value: float, low: float, high: float) -> str:
    """Return an estimate with its interval, if it has one."""
    digits = 3 if abs(value) < 999 else 6  # Three digits would turn 1234 into 1.23e+03.
    interval = f" [{low:.{digits}g}, {high:.{digits}g}]" if low < high else ""
    return f"{value:.{digits}g}{interval}"


def shown_metrics(run: FinishedRun) -> list[Metric]:
    """Return the metrics worth a table and a plot.

    The number of rows is among them, and first, if every design chose its own and they differ.
    """
    *metrics, rows = (metric for metric in run.metrics.values() if metric.name != "frames")
    values_of_M = {point["M"] for point in run.record["points"]}
    if metrics and _all_chose_M(run) and len(values_of_M) > 1:
        return [rows, *metrics]
    return metrics


def leading_metrics(run: FinishedRun) -> list[Metric]:
    """Return the rows if they lead, the main metric, and the metrics with a target."""
    metrics = shown_metrics(run)
    count = 2 if metrics and metrics[0].name == "rows" else 1
    return metrics[:count] + [metric for metric in metrics[count:] if metric.name in run.targets]


def _all_chose_M(run: FinishedRun) -> bool:
    return all(point["chose_M"] for point in run.record["points"])


def main_tables(run: FinishedRun) -> list[Table]:
    """Return what a command prints: the leading metrics, and the M needed.

    After a search for M, whose steps are of little interest, it is the M needed alone.
    """
    needed = needed_table(run)
    if run.searched and needed.rows:
        return [needed]
    tables = [metric_table(run, metric) for metric in leading_metrics(run)]
    return [table for table in (*tables, needed) if table.rows]


def summary_table(run: FinishedRun) -> Table | None:
    """Return the one table that says the most: the M needed, or else the leading metric."""
    return needed_table(run) if run.record["needed"] else next(iter(main_tables(run)), None)


def metric_table(run: FinishedRun, metric: Metric) -> Table:
    """Return a metric with one column a design; after a search for M, with one row a point."""
    title = f"{metric.label or metric.name} [95% interval]"
    keys = run.record["swept"] if _all_chose_M(run) else [*run.record["swept"], "M"]
    header = [key_in_words(key) for key in keys]
    names = {label: run.legend(label) for label in run.record["labels"]}
    cells = [
        (
            row["sensing"],
            tuple(value_in_words(row[key]) for key in keys),
            with_interval(row["mean"], row["low"], row["high"]),
        )
        for row in run.record["table"]
        if row["metric"] == metric.name
    ]
    if run.searched:
        rows = [[names[label], *setting, value] for label, setting, value in cells]
        return Table(title, ["design", *header, metric.name], rows)
    lines: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for label, setting, value in cells:
        lines[setting][label] = value
    rows = [
        [*setting, *(line.get(label, "") for label in names)] for setting, line in lines.items()
    ]
    return Table(title, [*header, *names.values()], rows)


def needed_table(run: FinishedRun) -> Table:
    """Return the M that each design needs, best first within each target and setting."""
    ranked = ranking.ranked(run)
    names = {label: run.legend(label) for label in run.record["labels"]}
    goals = {metric: ranking.goal(run, metric) for metric in {row["metric"] for row in ranked}}
    has_goals = len(goals) > 1
    has_frames = "frames" in run.columns("needed")
    rows = []
    for row in ranked:
        cells = [goals[row["metric"]]] if has_goals else []
        cells += [value_in_words(row[key]) for key in run.problem_keys]
        cells.append(names[row["sensing"]])
        cells += [value_in_words(row[key]) for key in run.choice_keys]
        cells += ranking.rows_in_words(row)
        if has_frames:
            cells.append("" if math.isnan(row["frames"]) else f"{row['frames']:.0f}")
        rows.append(cells)
    header = ["target"] if has_goals else []
    header += [*map(key_in_words, run.problem_keys), "design", *map(key_in_words, run.choice_keys)]
    header += ["M", "95% interval", *(["frames"] if has_frames else [])]
    title = "Measurements needed" + (f" for {' or '.join(sorted(goals.values()))}" if goals else "")
    return Table(title, header, rows, {index for index, row in enumerate(ranked) if row["wins"]})


def comparison_table(run: FinishedRun) -> Table:
    """Return the paired differences."""
    keys = ["M", *run.record["swept"]]
    rows = [
        [
            f"{row['sensing']} minus {row['versus']}",
            *(value_in_words(row[key]) for key in keys),
            row["metric"],
            with_interval(row["difference"], row["low"], row["high"]),
            row["better"] or "undecided",
        ]
        for row in run.record["comparisons"]
    ]
    header = ["designs", *map(key_in_words, keys), "metric", "difference [95% interval]", "better"]
    return Table("Paired comparisons", header, rows)


def certificate_table(run: FinishedRun) -> Table:
    """Return each distinct certificate, with the first point that has it."""
    first_point: dict[str, str] = {}
    for point in run.record["points"]:
        for certificate in point["certificates"]:
            first_point.setdefault(certificate, point["name"])
    rows = [[name, certificate] for certificate, name in first_point.items()]
    return Table("Certificates", ["design", "on its training data"], rows)


def timing_table(run: FinishedRun) -> Table:
    """Return the seconds that each design took, whichever run did the work."""
    rows = []
    for label in run.record["labels"]:
        # Points with one key share their trials, and several points may share a fit.
        points = {p["key"]: p for p in run.record["points"] if p["sensing"] == label}.values()
        fits = {key: seconds for point in points for key, seconds in point["fit_seconds"].items()}
        trials = sum(point["trials"] for point in points)
        seconds = sum(point["trial_seconds"] for point in points)
        rows.append(
            [label, f"{len(fits):,}", f"{sum(fits.values()):.2f}", f"{trials:,}", f"{seconds:.2f}"]
        )
    return Table("Timings", ["design", "fits", "seconds", "trials", "seconds"], rows)


def grid_table(plan: "Plan") -> Table:
    """Return the points of a study that has not run, one line a design and setting."""
    curves = defaultdict(list)
    for point in plan.points:
        curves[id(point.setting), point.label].append(point)
    rows = []
    for points in curves.values():
        first = points[0]
        M = ", ".join(str(point.recipe.M or "its own") for point in points)
        if first in plan.searches:
            M = "searched"
        fewest = first.checkpoints[0]
        most = first.checkpoints[-1]
        trials = f"{fewest:,} to {most:,}" if most > fewest else f"{fewest:,}"
        draws = f"{first.recipe.schedule.count(most):,}"
        rows.append([first.label, *map(as_typed, first.setting.swept.values()), M, trials, draws])
    fits = {key for point in plan.points for key in point.design_keys}
    total = sum({point.key: point.checkpoints[-1] for point in plan.points}.values())
    title = f"{len(plan.points):,} points, {len(fits):,} fits, at most {total:,} trials"
    if plan.searches:
        title = f"{len(plan.searches):,} searches for M"
    return Table(title, ["design", *plan.settings[0].swept, "M", "trials", "draws"], rows)
