"""Run the manual: each page's examples, in order, in a folder of their own.

- A ``python`` block runs in the page's namespace.
- A ``yaml`` block must be a whole scenario. It runs if a command on its page names it: the latest
  block is saved under each ``.yaml`` name that a later command uses.
- In a shell block, the lines that start with ``cssim`` run, except those that hold a placeholder
  in capitals or need a cluster.
"""

import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import scipy.io
from markdown_it import MarkdownIt
from matplotlib import pyplot
from sklearn.datasets import load_digits

import cssim
from cssim.cli.main import main
from cssim.core import registry
from cssim.study.run import plan_study
from cssim.study.scenario.catalogue import load_catalogue
from cssim.study.scenario.shipped import shipped

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page for folder in (".", "docs", "docs/benchmarks") for page in (ROOT / folder).glob("*.md")
)
RELEASE = "eeda5f7"
RELEASED_NAMES = """choosing-a-design command-line dictionaries first-study images manifolds matlab
plug-ins python-api scenarios sparse-recovery your-own-data"""
RELEASED_PAGES = ["README.md", *(f"docs/{name}.md" for name in RELEASED_NAMES.split())]
SHELLS = ("", "sh", "bash", "shell")
#: Words that stand for the reader's own files and addresses.
PLACEHOLDER = re.compile(
    r"\b(ADDRESS|CAMRY|DATA|DESIGN|DIR|FILE|IMAGES|NAME|SCENARIO)\b|--scheduler"
)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def examples(page):
    """Yield the kind, first line number and text of each example."""
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            line = token.map[0] + (token.type == "fence")
            if token.info in ("python", "yaml"):
                yield token.info, line, token.content
            elif token.info in SHELLS:
                for command in token.content.replace("\\\n", " ").splitlines():
                    command = command.removeprefix(".venv/bin/")
                    if command.startswith("cssim ") and not PLACEHOLDER.search(command):
                        yield "command", line, command


def write_stand_ins():
    """Write small files under the names that the examples give to the reader's own."""
    digits = load_digits()
    X, y = digits.data[:120], digits.target[:120]
    scipy.io.savemat("digits.mat", {"X": X, "y": y})
    for name, array in {"data.npy": X, "big.npy": X, "labels.npy": y}.items():
        np.save(name, array)


def run_command(command):
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(command.partition(" > ")[0], comments=True)[1:])
    assert stop.value.code == 0, command


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    run_examples(page, tmp_path, monkeypatch)


@pytest.mark.parametrize("page", RELEASED_PAGES)
def test_the_examples_of_the_last_release_still_run(page, tmp_path, monkeypatch):
    shown = subprocess.run(["git", "show", f"{RELEASE}:{page}"], cwd=ROOT, capture_output=True)
    if shown.returncode:
        pytest.skip("this is not a checkout that holds the release")
    released = tmp_path / "released.md"
    released.write_bytes(shown.stdout)
    current = {text for *_, text in examples(ROOT / page)} if (ROOT / page).exists() else set()
    assert any(examples(released))
    if not {text for *_, text in examples(released)} <= current:  # Else the test above runs them.
        run_examples(released, tmp_path, monkeypatch)


def run_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    write_stand_ins()
    # As in a notebook, classes belong to a __main__ that has no file.
    monkeypatch.setitem(sys.modules, "__main__", notebook := type(sys)("__main__"))
    load_catalogue()
    scenario = None
    with registry.temporary():
        for kind, line, text in examples(page):
            if kind == "python":
                exec(compile("\n" * line + text, str(page), "exec"), vars(notebook))
            elif kind == "yaml":
                scenario = text
                (path := Path(f"line-{line}.yaml")).write_text(text, "utf-8")
                assert plan_study(path).points
            else:
                for name in re.findall(r"\S+\.yaml", text) if scenario else ():
                    Path(name).write_text(scenario, "utf-8")
                run_command(text)
    pyplot.close("all")


def links(page):
    """Yield the file and the heading that each link or picture within the project points to."""
    for token in tokens(page):
        for child in token.children or ():
            target = child.attrs.get("href") or child.attrs.get("src")
            if target and "://" not in target:
                path, _, heading = unquote(target).partition("#")
                yield (page.parent / path).resolve() if path else page, heading


def headings(page):
    parsed = tokens(page)
    titles = (parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = [
        f"{name_of(page)}: {target.name}#{heading}"
        for page in PAGES
        for target, heading in links(page)
        if not target.exists() or (heading and heading not in headings(target))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {target for target, _ in links(page) if target in PAGES} - set(reached)
    assert {name_of(page) for page in PAGES if page.parent != ROOT} <= set(map(name_of, reached))


def test_scripts_and_scenarios_that_are_named_exist():
    for page in PAGES:
        text = page.read_text("utf-8")
        for script in re.findall(r"\b(?:benchmarks|tests)/[\w/]+\.py", text):
            assert (ROOT / script).exists(), f"{name_of(page)}: {script}"
        for name in re.findall(r"cssim run ([a-z]\w*)[ `\n]", text):
            assert name in shipped(), f"{name_of(page)}: {name}"


def test_the_api_page_holds_every_public_name():
    text = (ROOT / "docs" / "python-api.md").read_text("utf-8")
    assert [name for name in cssim.__all__ if not re.search(rf"`{name}[`(]", text)] == []


def test_the_index_holds_every_benchmark():
    index = ROOT / "docs" / "benchmarks.md"
    assert set((ROOT / "docs" / "benchmarks").glob("*.md")) <= {path for path, _ in links(index)}
