"""The report: one HTML page that needs no other file."""

import base64
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from cssim.study.report import text_tables
from cssim.study.report.figures import DrawnFigure
from cssim.study.report.finished_run import FinishedRun

#: Longer tables and lists are cut short, as the CSV files hold everything.
_MOST_ROWS = 2000


def report_page(run: FinishedRun, scenario: str, figures: list[DrawnFigure]) -> str:
    """Return the report, given the resolved scenario as text."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = files("cssim.study.report").joinpath("report.html.jinja").read_text("utf-8")
    return environment.from_string(template).render(
        results=run,
        record=run.record,
        scenario=scenario,
        figures=figures,
        most_rows=_MOST_ROWS,
        metrics=[
            text_tables.metric_table(run, metric) for metric in text_tables.shown_metrics(run)
        ],
        needed=text_tables.needed_table(run),
        comparisons=text_tables.comparison_table(run),
        certificates=text_tables.certificate_table(run),
        timings=text_tables.timing_table(run),
    )
