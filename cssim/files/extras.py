"""Heavy libraries that only one format needs, and that are installed on request."""

from importlib import import_module
from typing import Any

from cssim.core.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    """Import a module, or name the extra of cssim that installs it."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise InputError(
            f"reading it needs the package {package}: pip install {package}, "
            f"or install cssim with the extra [{extra}]"
        ) from None
