import ast
import graphlib
from pathlib import Path

import pytest

import cssim

ROOT = Path(cssim.__file__).parent

# The parts of each folder from the top down. A part imports only from the parts after it.
# "*" stands for the folder's own files that are not named; the cycle test orders those.
LAYERS = {
    "": "* cli study tasks reconstruction inference sensing priors signals acquisition secants "
    "search files core",
    "study": "* proposal report execution estimates storage planning trials scenario",
    "sensing": "trained coherence baselines numax promises ordered random optim",
}
MOST_FILES = 15


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported_names(path):
    """Yield all that a file imports, inside functions and for type checkers too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """The modules of cssim that each of its modules imports."""
    paths = {module_name(path): path for path in ROOT.rglob("*.py")}
    graph = {}
    for module, path in paths.items():
        ours = [n.removeprefix("cssim.") for n in imported_names(path) if n.startswith("cssim.")]
        graph[module] = {n if n in paths else n.rpartition(".")[0] for n in ours} & paths.keys()
    return graph


def depth(module, folder):
    """Return a module's place in a folder's order, or None if the order does not cover it."""
    prefix = f"{folder}." if folder else ""
    if not module.startswith(prefix):
        return None
    order = LAYERS[folder].split()
    part = module.removeprefix(prefix).partition(".")[0]
    if part in order:
        return order.index(part)
    is_folder = ROOT.joinpath(*folder.split("."), part).is_dir()
    assert not is_folder, f"{prefix}{part} has no place in LAYERS"
    return order.index("*") if "*" in order else None


@pytest.mark.parametrize("folder", LAYERS)
def test_modules_import_only_from_layers_below(imports, folder):
    upward = []
    for module, others in imports.items():
        for other in others:
            ours, theirs = depth(module, folder), depth(other, folder)
            if None not in (ours, theirs) and theirs < ours:
                upward.append(f"{module} imports {other}")
    assert not upward, "\n".join(sorted(upward))


def test_no_modules_import_each_other_in_a_cycle(imports):
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_no_folder_is_crowded():
    for folder in (path.parent for path in ROOT.rglob("__init__.py")):
        assert len(list(folder.glob("*.py"))) - 1 <= MOST_FILES, folder


def test_every_public_name_resolves():
    assert all(getattr(cssim, name) is not None for name in cssim.__all__)
