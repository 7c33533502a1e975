"""Results laid out for reading, the same in the terminal and in the report."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from cssim.study.report.finished_run import FinishedRun
from cssim.tasks.base import Metric

if TYPE_CHECKING:  # `cssim report` has no need of the planner and all the components.
    from cssim.study.planning.plan import Plan


class Table(NamedTuple):
    """Rows of text under a title."""

    title: str
    header: list[str]
    rows: list[list[str]]


def as_typed(value: Any) -> str:
    """Return a swept value as it would be typed in a scenario."""
    if value is None:
        return "null"
    return f"{value:g}" if isinstance(value, float) else str(value)


def caption(swept: dict[str, Any]) -> str:
    """Return swept values as a phrase."""
    return ", ".join(f"{key} = {as_typed(value)}" for key, value in swept.items())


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


def _all_chose_M(run: FinishedRun) -> bool:
    return all(point["chose_M"] for point in run.record["points"])


def main_tables(run: FinishedRun) -> list[Table]:
    """Return what a command prints.

    That is the rows if they lead, the main metric, the metrics with a target, and the M needed.
    """
    metrics = shown_metrics(run)
    count = 2 if metrics and metrics[0].name == "rows" else 1
    printed = metrics[:count] + [metric for metric in metrics[count:] if metric.name in run.targets]
    tables = [metric_table(run, metric) for metric in printed]
    return [table for table in (*tables, needed_table(run)) if table.rows]


def metric_table(run: FinishedRun, metric: Metric) -> Table:
    """Return a metric with one column a design."""
    keys = run.record["swept"] if _all_chose_M(run) else [*run.record["swept"], "M"]
    labels = run.record["labels"]
    cells: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for row in run.record["table"]:
        if row["metric"] == metric.name:
            setting = tuple(as_typed(row[key]) for key in keys)
            cells[setting][row["sensing"]] = with_interval(row["mean"], row["low"], row["high"])
    return Table(
        f"{metric.label or metric.name} [95% interval]",
        keys + [run.legend(label) for label in labels],
        [[*setting, *(cells[setting].get(label, "") for label in labels)] for setting in cells],
    )


def needed_table(run: FinishedRun) -> Table:
    """Return the M that each design needs."""
    swept = run.record["swept"]
    has_frames = "frames" in run.columns("needed")
    rows = []
    for row in run.record["needed"]:
        sign = ">=" if run.metrics[row["metric"]].higher_is_better else "<="
        target = f"{row['metric']} {sign} {row['target']:g}"
        M = "not reached" if math.isnan(row["M"]) else f"{row['M']:.0f}"
        upper_end = "or more" if row["high"] == math.inf else f"to {row['high']:.0f}"
        setting = [as_typed(row[key]) for key in swept]
        design = run.legend(row["sensing"])
        rows.append([design, *setting, target, M, f"{row['low']:.0f} {upper_end}"])
        if has_frames:
            rows[-1].append("" if math.isnan(row["frames"]) else f"{row['frames']:.0f}")
    header = ["design", *swept, "target", "M", "95% interval", *(["frames"] if has_frames else [])]
    return Table("Measurements needed", header, rows)


def comparison_table(run: FinishedRun) -> Table:
    """Return the paired differences."""
    keys = ["M", *run.record["swept"], "metric"]
    rows = [
        [
            f"{row['sensing']} minus {row['versus']}",
            *(as_typed(row[key]) for key in keys),
            with_interval(row["difference"], row["low"], row["high"]),
            row["better"] or "undecided",
        ]
        for row in run.record["comparisons"]
    ]
    header = ["designs", *keys, "difference [95% interval]", "better"]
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
        fewest = first.checkpoints[0]
        most = first.checkpoints[-1]
        trials = f"{fewest:,} to {most:,}" if most > fewest else f"{fewest:,}"
        draws = f"{first.recipe.schedule.count(most):,}"
        rows.append([first.label, *map(as_typed, first.setting.swept.values()), M, trials, draws])
    fits = {key for point in plan.points for key in point.design_keys}
    total = sum({point.key: point.checkpoints[-1] for point in plan.points}.values())
    title = f"{len(plan.points):,} points, {len(fits):,} fits, at most {total:,} trials"
    return Table(title, ["design", *plan.settings[0].swept, "M", "trials", "draws"], rows)
