"""Progress and tables in a terminal. Users' text is never read as markup."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import rich.table
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from cssim.core.progress import logger

if TYPE_CHECKING:
    from cssim.study.report.finished_run import FinishedRun
    from cssim.study.report.text_tables import Table

_SECONDS_BETWEEN_LINES = 2.0
_MOST_NOTES = 10


class _Display(logging.Handler):
    """Shows log records on one live line, or in a log file as a line every few seconds."""

    def __init__(self, progress: Progress) -> None:
        super().__init__(logging.INFO)
        self.progress = progress
        self.bar = progress.add_task("Starting", total=None)
        self.last_printed = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        console = self.progress.console
        message = record.getMessage()
        done = getattr(record, "done", None)
        total = getattr(record, "total", None)
        stage_is_over = bool(total) and done == total
        is_due = stage_is_over or time.monotonic() > self.last_printed + _SECONDS_BETWEEN_LINES
        if getattr(record, "keep", False) or (is_due and not console.is_terminal):
            console.print(Text(message), soft_wrap=True)
            self.last_printed = time.monotonic()
        else:
            self.progress.update(self.bar, description=message, completed=done, total=total)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of the work inside, on standard error."""
    console = Console(stderr=True)
    line = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), TimeElapsedColumn(), BarColumn(20), line
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        handler = _Display(bar)
        level = logger.level
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        try:
            yield
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)


def print_table(table: "Table", most_rows: int = 40) -> None:
    """Print the first rows of a table on standard output."""
    console = Console()
    if not console.is_terminal:
        console.width = 240
    grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in table.header:
        grid.add_column(Text(name), overflow="fold", max_width=None if console.is_terminal else 100)
    rows = table.rows[:most_rows]
    column_widths = [max(map(len, cells)) + 3 for cells in zip(table.header, *rows, strict=True)]
    if sum(column_widths) > console.width:  # Put each interval below its estimate.
        rows = [[cell.replace(" [", "\n[") for cell in row] for row in rows]
    for index, row in enumerate(rows):
        grid.add_row(*map(Text, row), style="bold" if index in table.bold else None)
    console.print(Text("\n" + table.title, "bold"), grid, sep="\n")
    if len(table.rows) > most_rows:
        console.print(f"... and {len(table.rows) - most_rows:,} more rows", highlight=False)


def print_results(results: "FinishedRun") -> None:
    """Print a run's main tables and notes, and then its verdicts, which stay in view."""
    from cssim.study.report.ranking import tally
    from cssim.study.report.text_tables import main_tables

    for table in main_tables(results):
        print_table(table)
    print(*(f"\nnote: {line}" for line in results.notes[:_MOST_NOTES]), sep="")
    console = Console(soft_wrap=True)
    if summary := tally(results):
        console.print(Text(summary, "bold"), "The report has the verdict in each.\n", sep="\n")
        return
    for verdict in results.verdicts:
        lines = Text(verdict["sentence"], "bold"), *map(Text, verdict["remarks"])
        console.print(*lines, "", sep="\n")
