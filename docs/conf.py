"""Sphinx's settings. CONTRIBUTING.md says how to build the manual."""

import sys
from pathlib import Path

import cssim

sys.path.insert(0, str(Path(__file__).parent / "_site"))

project = "cssim"
release = cssim.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    # These three are in _site/.
    "api_reference",
    "gallery",
    "navigation",
]

# Links to headings work as they do in the repository, and one that leads nowhere is a warning.
myst_heading_anchors = 4
highlight_language = "text"

# A name in single backticks becomes a link if it is public, and is code otherwise.
default_role = "py:obj"
autodoc_member_order = "bysource"
# The docstrings give each type with its shape, which says more than the annotation.
autodoc_typehints = "none"
napoleon_google_docstring = False
# Plain lists let one line describe several parameters or attributes, as NumPy's style allows.
napoleon_use_param = False
napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
# Without this, `components_` would lose its underscore.
strip_signature_backslash = True
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"cssim {release}"
# Lines of 100 characters then fit.
html_theme_options = {"light_css_variables": {"code-font-size": "74%"}}
html_show_copyright = False
html_show_sphinx = False
html_copy_source = False
