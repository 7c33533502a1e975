"""The report, which is one HTML page that needs no other file, and its summary for notebooks."""

import base64
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from cssim.study.report import ranking, text_tables
from cssim.study.report.finished_run import FinishedRun

if TYPE_CHECKING:  # A notebook's summary has no need of Matplotlib.
    from cssim.study.report.figures import DrawnFigure

#: Longer tables and lists are cut short, as the CSV files hold everything.
_MOST_ROWS = 2000


def report_page(run: FinishedRun, scenario: str, figures: list["DrawnFigure"]) -> str:
    """Return the report, given the resolved scenario as text."""
    metrics = text_tables.shown_metrics(run)
    return _render(
        "report.html.jinja",
        run,
        scenario=scenario,
        figures=figures,
        most_rows=_MOST_ROWS,
        needed=text_tables.needed_table(run),
        metrics=[text_tables.metric_table(run, metric) for metric in metrics],
        comparisons=text_tables.comparison_table(run),
        certificates=text_tables.certificate_table(run),
        timings=text_tables.timing_table(run),
    )


def notebook_summary(run: FinishedRun) -> str:
    """Return the verdicts and the one table that says the most, as a piece of a page."""
    table = text_tables.summary_table(run)
    return _render("notebook.html.jinja", run, summary=table, most_rows=text_tables.SUMMARY_ROWS)


def _render(template: str, run: FinishedRun, **values: object) -> str:
    page = _environment().get_template(template)
    return page.render(results=run, record=run.record, tally=ranking.tally(run), **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("cssim.study.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment
