import ast
from pathlib import Path

import cssim

LAYERS = """cli study tasks reconstruction inference sensing priors signals acquisition secants
search files core"""


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_modules_import_only_from_layers_below():
    root, layers = Path(cssim.__file__).parent, LAYERS.split()
    for path in root.rglob("*.py"):
        layer = path.relative_to(root).parts[0].removesuffix(".py")
        if layer in layers:
            for name in imported_names(path):
                if name.startswith("cssim."):
                    assert name.split(".")[1] in layers[layers.index(layer) :], f"{path}: {name}"


def test_every_public_name_resolves():
    assert all(getattr(cssim, name) is not None for name in cssim.__all__)
