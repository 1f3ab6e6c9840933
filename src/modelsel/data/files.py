"""Read a table from a file."""

from os import PathLike
from typing import Any

import pandas as pd

from modelsel.data.examples import example


def read_table(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read a CSV file or a bundled table."""
    if isinstance(path, str) and path.startswith("example:"):
        return example(path.removeprefix("example:"))
    return pd.read_csv(path)
