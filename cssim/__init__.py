"""Compressive-sensing simulation: which sensing matrix needs the fewest measurements?

The public names are listed in ``__init__.pyi``; each is imported when first used.
"""  # noqa: D400

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
