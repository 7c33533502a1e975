"""The report: one HTML page that needs no other file."""

import base64
from functools import cache
from importlib.resources import files
from typing import Any

from cssim.study.report import text_tables as tables
from cssim.study.report.painters import Saved
from cssim.study.results import Results

_FILE = "report.html.jinja"
_MOST_ROWS = 2000


@cache
def template() -> Any:
    """Return the page's compiled template."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.from_string(files("cssim.study.report").joinpath(_FILE).read_text("utf-8"))


def page(results: Results, scenario: str, figures: list[Saved]) -> str:
    """Return the report, given the resolved scenario as text."""
    return template().render(
        results=results,
        record=results.record,
        scenario=scenario,
        figures=figures,
        most_rows=_MOST_ROWS,
        metrics=[tables.metric_table(results, metric) for metric in tables.shown_metrics(results)],
        needed=tables.needed_table(results),
        comparisons=tables.comparison_table(results),
        certificates=tables.certificate_table(results),
        timings=tables.timing_table(results),
    )
