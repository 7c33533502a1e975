"""Results laid out for reading, the same in the terminal and in the report."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from cssim.study.results import Results
from cssim.tasks.base import Metric

if TYPE_CHECKING:  # painters draw without the planner and all that it imports
    from cssim.study.planning.plan import Plan


class Table(NamedTuple):
    """Rows of text under a title."""

    title: str
    header: list[str]
    rows: list[list[str]]


def text(value: Any) -> str:
    """Return a swept value as it would be typed."""
    return "null" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def caption(swept: dict[str, Any]) -> str:
    """Return swept values as a phrase."""
    return ", ".join(f"{key} = {text(value)}" for key, value in swept.items())


def interval(mean: float, low: float, high: float) -> str:
    """Return an estimate with its interval, if it has one."""
    digits = 3 if abs(mean) < 999 else 6
    ends = f" [{low:.{digits}g}, {high:.{digits}g}]" if low < high else ""
    return f"{mean:.{digits}g}{ends}"


def shown_metrics(results: Results) -> list[Metric]:
    """Return the metrics worth a table and a plot. ``rows`` leads if the designs choose M."""
    *metrics, rows = results.metrics.values()
    chosen = {point["M"] for point in results.record["points"] if point["chose_M"]}
    everyone = all(point["chose_M"] for point in results.record["points"])
    return [rows, *metrics] if metrics and everyone and len(chosen) > 1 else metrics


def main_tables(results: Results) -> list[Table]:
    """Return what a command prints: the rows if they lead, the main metric, and the M needed."""
    metrics = shown_metrics(results)
    shown = metrics[: 1 + any(metric.name == "rows" for metric in metrics)]
    tables = [*(metric_table(results, metric) for metric in shown), needed_table(results)]
    return [table for table in tables if table.rows]


def metric_table(results: Results, metric: Metric) -> Table:
    """Return a metric with one column a design."""
    record, cells = results.record, defaultdict[Any, dict[str, str]](dict)
    keys = record["swept"] + ["M"] * (not all(point["chose_M"] for point in record["points"]))
    for row in record["table"]:
        if row["metric"] == metric.name:
            place = tuple(text(row[key]) for key in keys)
            cells[place][row["sensing"]] = interval(row["mean"], row["low"], row["high"])
    labels = record["labels"]
    return Table(
        f"{metric.label or metric.name} [95% interval]",
        keys + [results.legend(label) for label in labels],
        [[*place, *(found.get(label, "") for label in labels)] for place, found in cells.items()],
    )


def needed_table(results: Results) -> Table:
    """Return the M that each design needs."""
    swept, rows = results.record["swept"], []
    for row in results.record["needed"]:
        sign = ">=" if results.metrics[row["metric"]].higher_is_better else "<="
        M = "not reached" if math.isnan(row["M"]) else f"{row['M']:.0f}"
        ends = f"{row['low']:.0f} " + (
            "or more" if row["high"] == math.inf else f"to {row['high']:.0f}"
        )
        target = f"{row['metric']} {sign} {row['target']:g}"
        rows.append(
            [results.legend(row["sensing"]), *(text(row[key]) for key in swept), target, M, ends]
        )
    return Table("Measurements needed", ["design", *swept, "target", "M", "95% interval"], rows)


def comparison_table(results: Results) -> Table:
    """Return the paired differences."""
    keys = ["M", *results.record["swept"], "metric"]
    rows = [
        [
            f"{row['sensing']} minus {row['versus']}",
            *(text(row[key]) for key in keys),
            interval(row["difference"], row["low"], row["high"]),
            row["better"] or "undecided",
        ]
        for row in results.record["comparisons"]
    ]
    return Table(
        "Paired comparisons", ["designs", *keys, "difference [95% interval]", "better"], rows
    )


def certificate_table(results: Results) -> Table:
    """Return each distinct certificate, with the first point that has it."""
    first: dict[str, str] = {}
    for point in results.record["points"]:
        for certificate in point["certificates"]:
            first.setdefault(certificate, point["name"])
    return Table(
        "Certificates", ["design", "on its training data"], [[b, a] for a, b in first.items()]
    )


def timing_table(results: Results) -> Table:
    """Return the seconds that each design took, whichever run did the work."""
    rows = []
    for label in results.record["labels"]:
        points = {p["key"]: p for p in results.record["points"] if p["sensing"] == label}.values()
        fits = {key: seconds for point in points for key, seconds in point["fit_seconds"].items()}
        trials, seconds = (
            sum(point[name] for point in points) for name in ("trials", "trial_seconds")
        )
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
    for first, *others in curves.values():
        M = ", ".join(str(point.recipe.M or "its own") for point in (first, *others))
        fewest, most = first.checkpoints[0], first.checkpoints[-1]
        trials = f"{fewest:,}" + f" to {most:,}" * (most > fewest)
        draws = f"{first.recipe.schedule.count(most):,}"
        rows.append([first.label, *map(text, first.setting.swept.values()), M, trials, draws])
    fits = {key for point in plan.points for key in point.design_keys}
    total = sum({point.key: point.checkpoints[-1] for point in plan.points}.values())
    title = f"{len(plan.points):,} points, {len(fits):,} fits, at most {total:,} trials"
    return Table(title, ["design", *plan.settings[0].swept, "M", "trials", "draws"], rows)
