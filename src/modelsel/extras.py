"""Libraries that only some features need."""

import importlib
from typing import Any

from modelsel.errors import ModelselError


class MissingExtraError(ModelselError, ImportError):
    """A feature needs a library that is not installed."""


def require(module: str, extra: str) -> Any:
    """Import a module, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs {module}, which the extra {extra!r} installs: pip install ".[{extra}]" in a clone of modelsel.'
        ) from error
