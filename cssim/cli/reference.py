"""What the components' signatures and docstrings give: ``cssim list`` and the reference page."""

import inspect
import json
from collections.abc import Callable
from typing import Any

from cssim.acquisition.settings import Noise
from cssim.study.report.text_tables import Table
from cssim.study.scenario.annotations import in_words
from cssim.study.scenario.catalogue import (
    Catalogue,
    load_catalogue,
    meanings_of,
    parameters_of,
    summary_of,
)
from cssim.study.scenario.schema import Adaptive, DesignEntry, Range, Scenario
from cssim.study.scenario.shipped import shipped
from cssim.study.scenario.yaml_tree import read_file

_TITLES = {
    "signal": "Signals",
    "dictionary": "Dictionaries",
    "designer": "Designers",
    "hardware": "Hardware",
    "noise": "Noise models",
    "quantiser": "Quantisers",
    "solver": "Solvers",
    "task": "Tasks",
}


def scenario_table() -> Table:
    """Return the shipped scenarios with their descriptions."""
    rows = []
    for name, path in shipped().items():
        scenario, _ = read_file(path)
        rows.append([name, " ".join(scenario.plain().get("description", "").split())])
    return Table("Scenarios", ["name", "what it shows"], rows)


def component_tables(catalogue: Catalogue) -> list[Table]:
    """Return, for each role, its kinds with their keys."""
    tables = []
    for role, kinds in catalogue.items():
        rows = [
            [kind, summary_of(component).replace("`", ""), ", ".join(parameters_of(component))]
            for kind, component in kinds.items()
        ]
        tables.append(Table(_TITLES[role], ["kind", "what it is", "keys"], rows))
    return tables


def reference_page() -> str:
    """Return docs/reference.md."""
    lines = [
        "# Scenario and component reference",
        "",
        "Generated from the code by `cssim schema --markdown > docs/reference.md`.",
        "[Scenarios](scenarios.md) explains how the keys work together.",
    ]
    records = {
        "Scenario": Scenario,
        "`noise`": Noise,
        "Adaptive `trials`": Adaptive,
        "Ranges": Range,
        "Any entry of `sensing`": DesignEntry,
    }
    for title, record in records.items():
        lines += _section(f"## {title}", record)
    for role, kinds in load_catalogue().items():
        lines += ["", f"## {_TITLES[role]}"]
        for kind, component in kinds.items():
            if component.__module__.startswith("cssim."):
                lines += _section(f"### {role} `{kind}`", component)
    return "\n".join(lines) + "\n"


def _section(heading: str, component: Callable[..., Any]) -> list[str]:
    """Return a component's summary and the table of its keys, as lines of Markdown."""
    lines = ["", heading, "", summary_of(component).replace("``", "`")]
    meanings = meanings_of(component)
    parameters = parameters_of(component)
    if parameters:
        lines += ["", "| key | value | default | meaning |", "|---|---|---|---|"]
    for name, parameter in parameters.items():
        meaning = meanings.get(name, "").replace("``", "`")
        cells = [f"`{name}`", in_words(parameter.annotation), _default_of(parameter), meaning]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return lines


def _default_of(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return "required"
    if parameter.default in (None, ""):
        return ""
    spelled = json.dumps(parameter.default, default=lambda value: type(value).__name__)
    return f"`{spelled}`"
