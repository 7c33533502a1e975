"""The API reference: the docstring of every public name, on a page for its stage."""

import inspect
import re
from collections import defaultdict
from pathlib import Path

from sphinx.application import Sphinx

import cssim

#: The page of each folder of the package.
PAGES = {
    "study": "Studies",
    "signals": "Signals",
    "files": "Files",
    "sensing": "Designers",
    "secants": "Designers",
    "acquisition": "Sensors",
    "reconstruction": "Reconstruction",
    "priors": "Reconstruction",
    "inference": "Inference",
    "search": "Inference",
    "tasks": "Tasks",
    "core": "Errors and plug-ins",
}
PUBLIC = {name: getattr(cssim, name) for name in sorted(cssim.__all__, key=str.lower)}
#: scikit-learn adds these to each estimator's own class.
ROUTING_METHODS = [f"set_{method}_request" for method in ("fit", "predict", "score", "transform")]


def write_pages(app: Sphinx) -> None:
    """Write the pages, on which autodoc then fills in the docstrings."""
    entries = defaultdict(list)
    for name, value in PUBLIC.items():
        folder = value.__module__.split(".")[1]
        entry = class_entry(name) if isinstance(value, type) else f".. autofunction:: {name}\n"
        entries[PAGES[folder]].append(entry)
    for returned in returned_classes():
        entry = f".. autoclass:: {returned.__module__}.{returned.__name__}()\n   :members:\n"
        entries["What calls return"].append(entry)
    for title, found in entries.items():
        path = Path(app.srcdir, "generated", "api", f"{title.lower().replace(' ', '-')}.rst")
        path.parent.mkdir(parents=True, exist_ok=True)
        head = f"{title}\n{'=' * len(title)}\n\n.. currentmodule:: cssim\n"
        path.write_text("\n".join([head, *found]), "utf-8")


def class_entry(name: str) -> str:
    """Return a class's entry. It leaves out what the entry of a public base class explains."""
    ancestors = PUBLIC[name].__mro__[1:]
    public = [base.__name__ for base in ancestors if PUBLIC.get(base.__name__) is base]
    foreign = [base.__name__ for base in ancestors if not base.__module__.startswith("cssim.")]
    explained = {member for base in public for member in dir(PUBLIC[base])}
    # A designer that has a `fit` of its own takes other input.
    left_out = sorted(explained - {"fit"}) + ROUTING_METHODS
    entry = (
        f".. autoclass:: {name}\n"
        "   :members:\n"
        f"   :inherited-members: {', '.join(public + foreign)}\n"
        f"   :exclude-members: {', '.join(left_out)}\n"
    )
    if public:
        entry += f"\n   It also has the methods of `{public[0]}`.\n"
    return entry


def returned_classes() -> list[type]:
    """Return the classes that are not public names, but that public functions and methods give."""
    functions = [value for value in PUBLIC.values() if not isinstance(value, type)]
    for value in PUBLIC.values():
        methods = inspect.getmembers(value, inspect.isfunction)
        # A designer's goal is for the optimiser of patterns, and not for the caller.
        functions += [method for name, method in methods if name[0] != "_" and name != "goal"]
    annotations = [inspect.signature(function).return_annotation for function in functions]
    classes = {each for each in annotations if isinstance(each, type)} - set(PUBLIC.values())
    own = [each for each in classes if each.__module__.startswith("cssim.")]
    return sorted(own, key=lambda each: each.__name__)


def link_names(app: Sphinx, page: str, source: list[str]) -> None:
    """On the page that lists the public names, make each a link to its entry."""
    if page == "python-api":
        pattern = rf"(?<![\[`])`({'|'.join(PUBLIC)})(\([^`]*\))?`"
        source[0] = re.sub(pattern, r"[\g<0>](#cssim.\1)", source[0])


def setup(app: Sphinx) -> None:
    """Connect to Sphinx."""
    app.connect("builder-inited", write_pages)
    app.connect("source-read", link_names)
