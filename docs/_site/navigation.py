"""The site's sidebar. It is added here so that the pages stay plain Markdown."""

from pathlib import Path

from sphinx.application import Sphinx

SIDEBAR = {
    "Get started": ["recommend", "first-study", "gallery", "choosing-a-design"],
    "Guide": [
        "signals",
        "numax",
        "designs",
        "sensors",
        "decoders",
        "sparse-recovery",
        "images",
        "exporting-patterns",
        "plug-ins",
    ],
    "Reference": ["scenarios", "Keys and components <reference>", "command-line", "python-api"],
    "Evidence": ["methods", "papers", "benchmarks"],
    "Project": ["architecture", "generated/contributing", "generated/changelog"],
}
#: Pages with further pages below them.
CHILDREN = {"benchmarks": "benchmarks/*", "python-api": "generated/api/*"}
#: Files beside the README, and the pages that the site makes of them.
ROOT_FILES = {
    "CONTRIBUTING.md": "generated/contributing.md",
    "CHANGELOG.md": "generated/changelog.md",
}


def copy_root_files(app: Sphinx) -> None:
    """Copy the files beside the README into the manual, as Sphinx reads only one folder."""
    for name, page in ROOT_FILES.items():
        text = (app.srcdir.parent / name).read_text("utf-8").replace("](docs/", "](../")
        for other, other_page in ROOT_FILES.items():
            text = text.replace(f"]({other}", f"](../{other_page}")
        path = Path(app.srcdir, page)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Point a page's links at those copies, and append its part of the sidebar."""
    for name, copy in ROOT_FILES.items():
        source[0] = source[0].replace(f"](../{name}", f"]({copy}")
    if page == "index":
        for caption, pages in SIDEBAR.items():
            source[0] += toctree(f":caption: {caption}", pages)
    elif page in CHILDREN:
        source[0] += toctree(":glob:", [CHILDREN[page]])


def toctree(option: str, pages: list[str]) -> str:
    """Return the Markdown that puts some pages into the sidebar."""
    return "\n".join(["", "```{toctree}", ":hidden:", option, "", *pages, "```", ""])


def setup(app: Sphinx) -> None:
    """Connect to Sphinx."""
    app.connect("builder-inited", copy_root_files)
    app.connect("source-read", add_navigation)
