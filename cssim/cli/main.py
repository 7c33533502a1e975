"""The command line: parsing and printing. Each command imports what it needs when it runs."""

import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import cssim
from cssim.core.errors import InputError

if TYPE_CHECKING:
    from cssim.study.report.finished_run import FinishedRun

#: The status with which Typer exits after Ctrl-C.
_INTERRUPTED = 130

app = Typer(
    help="Compressive-sensing simulation: which sensing matrix needs the fewest measurements?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[Path, Argument(metavar="DATA", help="A file of signals, or a folder of images.")]
Key = Annotated[str | None, Option(help="The array, in a file that holds several.")]
Axis = Annotated[int | None, Option(help="The axis that runs over the signals.")]
Columns = Annotated[
    str | None, Option(help="The columns of a table that hold the signal: a,b or first:last.")
]
Drop = Annotated[str | None, Option(help="The columns of a table to leave out.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a table's first row holds names.")
]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]
Labels = Annotated[str | None, Option(help="A file of labels, or a key of DATA.")]
Folder = Annotated[Path | None, Option(help="The folder for results.  [default: results/NAME]")]
Jobs = Annotated[int | None, Option(help="Worker processes.  [default: chosen]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a key; may be repeated.")
]
Plugins = Annotated[list[Path] | None, Option("--plugin", help="Include a plug-in file.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print("cssim", cssim.__version__)
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def recommend(
    data: Annotated[
        str, Argument(metavar="DATA", help="A file of signals, a folder of images, or digits.")
    ],
    task: Annotated[
        str | None, Option(help="classify, reconstruct, retrieve or distortion.")
    ] = None,
    target: Annotated[
        str | None, Option(help="The main metric's value, such as 0.05; or METRIC=VALUE.")
    ] = None,
    hardware: Annotated[str | None, Option(help="The device, such as binary or signs.")] = None,
    window: Annotated[int | None, Option(help="Cut a recording into signals this long.")] = None,
    out: Folder = None,
    overrides: Overrides = None,
    labels: Labels = None,
    key: Key = None,
    samples_axis: Axis = None,
    columns: Columns = None,
    drop: Drop = None,
    header: Header = None,
    sheet: Sheet = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the design that meets a target with the fewest measurements."""
    from cssim.cli import terminal
    from cssim.cli.recommend import read_question
    from cssim.files.write import file_stem
    from cssim.study.recommend import named_signal, plan_recommendation
    from cssim.study.run import run_plan

    table = {"columns": columns, "drop": drop, "header": header, "sheet": sheet}
    signal = named_signal(
        data, window=window, labels=labels, key=key, samples_axis=samples_axis, **table
    )
    question = read_question(signal, task, target, hardware, plugins)
    folder = out or Path("results", file_stem(question["name"]))
    with terminal.showing_progress():
        plan = plan_recommendation(question, overrides or (), folder)
        results = run_plan(plan, folder, jobs, scheduler)
    _print_results(results, folder)


@app.command()
def run(
    scenario: Annotated[str, Argument(metavar="SCENARIO", help="A YAML file, or a shipped name.")],
    out: Folder = None,
    overrides: Overrides = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check it and show the grid only.")] = False,
) -> None:
    """Run a study, or resume one."""
    from cssim.cli import terminal
    from cssim.files.write import file_stem
    from cssim.study.report.text_tables import grid_table
    from cssim.study.run import plan_study, run_plan

    with terminal.showing_progress():
        plan = plan_study(scenario, overrides or ())
        folder = out or Path("results", file_stem(plan.settings[0].scenario.name))
        results = None if dry_run else run_plan(plan, folder, jobs, scheduler)
    if results is None:
        terminal.print_table(grid_table(plan), most_rows=200)
    else:
        _print_results(results, folder)


@app.command()
def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a study.")],
    run: Annotated[int | None, Option(help="The number of an earlier run.")] = None,
) -> None:
    """Redraw a study's tables, figures and report."""
    from cssim.study.report.write import redraw

    _print_results(redraw(folder, run), folder)


@app.command()
def design(
    data: Data,
    out: Annotated[Path, Option(help="A .npz, .npy, .mat, .csv or .tif file, or a PNG folder.")],
    delta: Annotated[float | None, Option(help="The distortion allowed on any secant.")] = None,
    coverage: Annotated[
        float | None, Option(help="Promise this share of new secants within delta, such as 0.99.")
    ] = None,
    rows: Annotated[int | None, Option(help="The number of rows M.")] = None,
    method: Annotated[str, Option(help="A designer from `cssim list`.")] = "numax",
    hardware: Annotated[str | None, Option(help="The device, such as binary or signs.")] = None,
    objective: Annotated[str | None, Option(help="NuMax's objective, such as rank.")] = None,
    solver: Annotated[str | None, Option(help="NuMax's solver, such as admm.")] = None,
    pairs: Annotated[str | None, Option(help="Which secants, such as inter-class.")] = None,
    max_time: Annotated[float | None, Option(help="Seconds, then save the best so far.")] = None,
    warm_start: Annotated[Path | None, Option(help="A saved design to start from.")] = None,
    overrides: Overrides = None,
    key: Key = None,
    samples_axis: Axis = None,
    columns: Columns = None,
    drop: Drop = None,
    header: Header = None,
    sheet: Sheet = None,
    labels: Labels = None,
    force: Annotated[bool, Option("--force", help="Replace an existing output.")] = False,
) -> None:
    """Design a sensing matrix for a file of signals."""
    from cssim.cli import terminal
    from cssim.cli.design import make_design, read_data

    options = {
        "delta": delta,
        "n_components": rows,
        "objective": objective,
        "solver": solver,
        "pairs": pairs,
        "max_time": max_time,
    }
    with terminal.showing_progress():
        signals = read_data(
            data, key, samples_axis, labels, columns=columns, drop=drop, header=header, sheet=sheet
        )
        outcome = make_design(
            signals, method, options, overrides or (), warm_start, out, force, hardware, coverage
        )
    print(*outcome.lines, sep="\n")
    raise Exit(0 if outcome.complete else 1)


@app.command()
def check(
    design: Annotated[Path, Argument(metavar="DESIGN", help="A saved design, or a matrix.")],
    data: Data,
    delta: Annotated[float | None, Option(help="The tolerance.  [default: the design's]")] = None,
    key: Key = None,
    samples_axis: Axis = None,
    columns: Columns = None,
    drop: Drop = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Measure a design on all secants of a file of signals."""
    from cssim.cli import terminal
    from cssim.cli.design import check_design, read_data

    with terminal.showing_progress():
        signals = read_data(
            data, key, samples_axis, columns=columns, drop=drop, header=header, sheet=sheet
        )
        outcome = check_design(design, signals, delta)
    print(*outcome.lines, sep="\n")


@app.command()
def decode(
    design: Annotated[Path, Argument(metavar="DIR", help="A recommendation, or its design.npz.")],
    readings: Annotated[Path, Argument(metavar="READINGS", help="A file with one signal a row.")],
    out: Annotated[Path, Option(help="A .csv, .tsv, .npy, .npz, .mat or .tif file.")],
    frames: Annotated[
        bool, Option("--frames", help="The device showed exported pictures.")
    ] = False,
    key: Key = None,
    samples_axis: Axis = None,
    columns: Columns = None,
    drop: Drop = None,
    header: Header = None,
    sheet: Sheet = None,
    plugins: Plugins = None,
    force: Annotated[bool, Option("--force", help="Replace an existing output.")] = False,
) -> None:
    """Turn a device's readings into signals or labels."""
    from cssim.cli import terminal
    from cssim.cli.decode import decode_file
    from cssim.files.tables.table import TableOptions

    table = TableOptions(columns, drop, header, sheet, rows_are_signals=False)
    with terminal.showing_progress():
        lines = decode_file(
            design, readings, out, key, samples_axis, table, frames, plugins or (), force
        )
    print(*lines, sep="\n")


@app.command("list")
def list_components(plugins: Plugins = None) -> None:
    """List the shipped scenarios and all components."""
    from cssim.cli import reference, terminal
    from cssim.study.scenario.catalogue import load_catalogue

    catalogue = load_catalogue(plugins or ())
    for table in (reference.scenario_table(), *reference.component_tables(catalogue)):
        terminal.print_table(table, most_rows=len(table.rows))


@app.command()
def new(
    name: Annotated[str, Argument(metavar="NAME", help="The file to write, NAME.yaml.")],
    like: Annotated[str | None, Option("--from", help="Copy a shipped scenario instead.")] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a commented scenario to start from."""
    from cssim.study.scenario.shipped import write_starter

    path = write_starter(name, like, force)
    print(f"Wrote {path}. Run it with: cssim run {path}")


@app.command()
def schema(
    plugins: Plugins = None,
    markdown: Annotated[
        bool, Option("--markdown", help="Print the reference page instead.")
    ] = False,
) -> None:
    """Print the JSON Schema of a scenario, for editors."""
    from cssim.cli.json_schema import json_schema
    from cssim.cli.reference import reference_page
    from cssim.study.scenario.catalogue import load_catalogue

    if markdown:
        print(reference_page(), end="")
    else:
        print(json.dumps(json_schema(load_catalogue(plugins or ())), indent=1))


def _print_results(results: "FinishedRun", folder: Path) -> None:
    from cssim.cli import terminal

    terminal.print_results(results)
    if "winner" in results.record:
        print(f"Design: {folder / 'design.npz'}")
    print(f"Table:  {folder / 'results.csv'}\nReport: {folder / 'report.html'}")
    for line in results.failures[:20]:
        print(f"failed: {line}", file=sys.stderr)
    raise Exit(1 if results.failures else 0)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. The exit status is 0 when done, 2 for bad input, and else 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The terminal's encoding may lack some letters of a label.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="cssim")
    except (InputError, OSError, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as stop:
        if stop.code != _INTERRUPTED:
            raise
        sys.exit("Interrupted. A study keeps its finished work: the same command resumes it.")
