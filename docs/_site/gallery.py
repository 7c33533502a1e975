"""The gallery: a link to a shipped scenario becomes its YAML, its verdict and its figure."""

import logging
import re
from pathlib import Path

from matplotlib import pyplot
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError

import cssim

SCENARIO_LINE = re.compile(r"^Scenario: \[\w+\]\((\S+\.yaml)\)$", re.MULTILINE)
#: Sharp on a dense screen at the width of the page.
DOTS_PER_INCH = 170


def run_studies(app: Sphinx, page: str, source: list[str]) -> None:
    """Run each study that the gallery names."""
    if page == "gallery":
        source[0] = SCENARIO_LINE.sub(lambda line: study(app, app.srcdir / line[1]), source[0])


def study(app: Sphinx, scenario: Path) -> str:
    """Run a scenario, save its figure, and return the Markdown that shows it."""
    app.env.note_dependency(scenario)
    name = scenario.stem
    results = cssim.run(scenario)
    if results.failures:
        raise ExtensionError(f"the gallery's study {name} failed: {results.failures}")

    picture = f"generated/{name}.png"
    figure = results.plot(next(iter(results.targets)))
    figure.savefig(app.srcdir / picture, dpi=DOTS_PER_INCH)
    pyplot.close(figure)

    paragraphs = [f"```yaml\n{scenario.read_text('utf-8')}```"]
    for verdict in results.record["verdicts"]:
        text = " ".join([verdict["sentence"], *verdict["remarks"]])
        paragraphs.append(f"~~~{{admonition}} The verdict of `cssim run {name}`\n{text}\n~~~")
    paragraphs.append(f"![The score of each design against M in {name}]({picture})")
    return "\n\n".join(paragraphs)


def setup(app: Sphinx) -> None:
    """Connect to Sphinx."""
    pyplot.switch_backend("agg")
    # The theme turns on all logging, and the studies' progress would bury Sphinx's warnings.
    logging.getLogger("cssim").setLevel(logging.WARNING)
    app.connect("source-read", run_studies)
