"""The designs in the order of the measurements that they need."""

import math
from collections import Counter, defaultdict
from typing import Any

from cssim.study.report.finished_run import FinishedRun
from cssim.study.storage.run_record import Row

#: More verdicts than this are summed up in one sentence, so that the answer stays short.
_MOST_VERDICTS = 3


def ranked(run: FinishedRun) -> list[Row]:
    """Return the rows of needed.csv, best first within each target and setting.

    Settings that differ only in their `choice_keys` rank together. Each row gains the key "wins",
    and "never" for whether it surely misses the target with as many rows as the signals are long.
    Rows whose M is known only from below come last, as their true place is unknown.
    """
    winners = {
        _entrant(verdict["metric"], verdict["sensing"], run.swept(verdict["swept"]))
        for verdict in run.verdicts
        if verdict["reached"]
    }
    N = max((point.get("N", math.inf) for point in run.record["points"]), default=math.inf)
    contests = defaultdict(list)
    for row in run.record["needed"]:
        wins = _entrant(row["metric"], row["sensing"], run.swept(row)) in winners
        setting = tuple(row[key] for key in run.problem_keys)
        contests[row["metric"], setting].append(row | {"wins": wins, "never": row["low"] > N})
    return [row for rows in contests.values() for row in sorted(rows, key=_place)]


def goal(run: FinishedRun, metric: str) -> str:
    """Return a target as an inequality."""
    sign = ">=" if run.metrics[metric].higher_is_better else "<="
    return f"{metric} {sign} {run.targets[metric]:g}"


def rows_in_words(row: Row) -> tuple[str, str]:
    """Return the M that a design needs, and its interval if it met the target."""
    low = f"{row['low']:.0f}"
    if math.isnan(row["M"]):
        return "not reached" if row["never"] else f"at least {low}", ""
    upper_end = "or more" if row["high"] == math.inf else f"to {row['high']:.0f}"
    return f"{row['M']:.0f}", f"{low} {upper_end}"


def tally(run: FinishedRun) -> str:
    """Return a sentence on who wins how often, or "" if the verdicts are few enough to read."""
    if len(run.verdicts) <= _MOST_VERDICTS:
        return ""
    wins = Counter(
        run.entrant(verdict["sensing"], verdict["swept"])
        for verdict in run.verdicts
        if verdict["reached"]
    )
    clauses = [
        f"{name} {'in' if place else 'needs the fewest rows in'} {count:,}"
        for place, (name, count) in enumerate(wins.most_common())
    ]
    if missed := len(run.verdicts) - wins.total():
        clauses.append(f"no design meets the target in {missed:,}")
    return f"Of {len(run.verdicts):,} cases, {'; '.join(clauses)}."


def _entrant(metric: str, label: str, swept: Row) -> tuple[Any, ...]:
    return metric, label, *swept.values()


def _place(row: Row) -> tuple[bool, bool, float, float]:
    is_unknown = math.isnan(row["M"])
    return not row["wins"], is_unknown, row["low"] if is_unknown else row["M"], row["high"]
