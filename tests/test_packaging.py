"""setup.cfg says what the code needs, and what an installed copy holds."""

import ast
import re
import sys
from configparser import ConfigParser
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETUP = ConfigParser()
SETUP.read(ROOT / "setup.cfg", encoding="utf-8")
FOLDERS = dict(re.findall(r"(\S+) = (\S+)", SETUP["options"]["package_dir"]))


def shipped_files():
    """Yield each file of the source, with the package that it belongs to."""
    for package, folder in FOLDERS.items():
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts and path.name[0] != ".":
                yield path, ".".join([package, *path.parent.relative_to(ROOT / folder).parts])


def normalised(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def declared(section, key):
    return {normalised(re.split("[<>=]", line)[0]) for line in SETUP[section][key].split()}


def imported_distributions(*folders):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    modules = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    modules -= {"cssim", *sys.stdlib_module_names}
    owners = packages_distributions()
    beside = {name for path in paths for name in (path.stem, path.parent.name)}
    owners = {"faiss": ["faiss-cpu"], "spams": ["spams-bin"], **owners}  # CI installs neither
    names = {owners.get(m, [m])[0] for m in modules if m in owners or m not in beside}
    return {"ruamel-yaml" if name.startswith("ruamel") else normalised(name) for name in names}


def test_every_package_is_listed():
    found = {package for _, package in shipped_files()}
    assert found == set(SETUP["options"]["packages"].split())


def test_every_data_file_is_listed():
    patterns = SETUP["options.package_data"]["*"].split(", ")
    data = [path for path, _ in shipped_files() if path.suffix != ".py"]
    assert [path for path in data if not any(map(path.match, patterns))] == []
    assert all(any(path.match(pattern) for path in data) for pattern in patterns)


def test_the_dependencies_are_exactly_what_is_imported():
    needed = declared("options", "install_requires") | declared("options.extras_require", "cluster")
    assert imported_distributions("cssim") == needed


def test_tests_and_benchmarks_import_only_what_is_declared():
    needed = declared("options", "install_requires")
    for_tests = needed | declared("options.extras_require", "test")
    for_benchmarks = needed | declared("options.extras_require", "benchmarks")
    for_docs = needed | declared("options.extras_require", "docs")
    assert imported_distributions("tests") <= for_tests
    assert imported_distributions("docs") <= for_docs
    assert imported_distributions("benchmarks") <= for_benchmarks


def test_every_dependency_has_a_lowest_version():
    extras = SETUP["options.extras_require"]
    for lines in SETUP["options"]["install_requires"], extras["cluster"], extras["docs"]:
        assert all(re.fullmatch(r"[a-z0-9.-]+>=[0-9.]+", line) for line in lines.split())
