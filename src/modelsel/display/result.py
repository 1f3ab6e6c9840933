"""What every result can do: print itself, and turn into plain data."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from modelsel.display import markup
from modelsel.display.document import Block


class Result(ABC):
    """The base of the frozen dataclasses that the verbs return."""

    @abstractmethod
    def blocks(self) -> list[Block]:
        """What the result shows."""

    def to_dict(self) -> dict[str, Any]:
        """The public attributes as data that JSON can hold.

        A table becomes a list of rows, or a dict of rows if it is indexed by name. A number that is missing
        or infinite becomes None.
        """
        return _fields(self)

    def __repr__(self) -> str:
        from modelsel.display import text

        return text.plain(self.blocks())

    def __rich__(self) -> Any:
        from modelsel.display import text

        return text.renderable(self.blocks())

    def _repr_html_(self) -> str:
        return markup.html(self.blocks())


def _fields(value: Any) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(value)]
    return {name: _plain(getattr(value, name)) for name in names if not name.startswith("_")}


def _plain(value: Any) -> Any:
    match value:
        case pd.DataFrame():
            return _plain(value.to_dict("records" if isinstance(value.index, pd.RangeIndex) else "index"))
        case pd.Series() | Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple() | np.ndarray():
            return [_plain(item) for item in value]
        case float():
            return float(value) if math.isfinite(value) else None
        case np.generic():
            return value.item()
    return _fields(value) if dataclasses.is_dataclass(value) else value
