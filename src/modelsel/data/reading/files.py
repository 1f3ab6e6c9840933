"""Read a table from a local file, in the format that its extension names."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral
from os import PathLike
from pathlib import Path

import pandas as pd

from modelsel import options
from modelsel.data.reading.cells import with_row_labels
from modelsel.data.reading.delimited import SEPARATORS, Preview, read_delimited
from modelsel.data.reading.examples import example
from modelsel.data.reading.numerals import MARKS, MISSING, parse_number
from modelsel.data.reading.typed import TYPED, read_typed
from modelsel.data.reading.workbooks import read_workbook
from modelsel.errors import DataError, FormulaError, OptionError
from modelsel.extras import MissingExtraError

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# R's write.table separates by spaces. In other files a space is part of a value.
SPACED = {".txt", ".dat"}


def read_table(
    path: str | PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Stata, SPSS or SAS file. An option that is left out is guessed.

    Parameters
    ----------
    path : str or path
        A local file, or "example:birthwt" for a bundled table.
    separator : str, optional
        One character, or "tab".
    decimal : {".", ","}, optional
        The decimal mark. The other one may then group digits.
    encoding : str, optional
        Needed for text that is not in UTF-8, UTF-16 or Windows-1252.
    header_row : int, optional
        The line that holds the column names, counted from 1.
    missing : str, number or list of them, optional
        Codes for a gap, besides NA and its like. An empty list turns those off. Empty cells are always gaps.
    sheet : str or int, optional
        A sheet's name, or its position counted from 1. By default the first that holds a table.

    Returns
    -------
    pandas.DataFrame
        A first column with no name becomes the index.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.read_table("example:cement").shape
    (13, 5)
    """
    return read_previewed(path, None, separator, decimal, encoding, header_row, missing, sheet)


def read_previewed(
    path: str | PathLike[str],
    preview: Preview | None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """As `read_table`, but `preview` may refuse a text file by its first lines."""
    separator = "\t" if isinstance(separator, str) and separator in ("tab", r"\t") else separator
    _check_options(separator, decimal, encoding, header_row, sheet)
    given = frozenset(map(str, options.several(missing)))
    codes = MISSING | given if given or missing is None else given
    if isinstance(path, str) and path.startswith("example:"):
        return _blank_out(example(path.removeprefix("example:")), given, decimal)
    file = _local_file(path)
    suffix = file.suffix.lower()
    with _explaining_failure(file):
        if suffix in TYPED:
            table = with_row_labels(read_typed(file, encoding, lambda stored: _blank_out(stored, given, decimal)))
        elif suffix in WORKBOOKS:
            table = read_workbook(file.read_bytes(), sheet=sheet, decimal=decimal, header_row=header_row, missing=codes)
        else:
            table = read_delimited(
                file,
                candidates=SEPARATORS + " " if suffix in SPACED else SEPARATORS,
                separator=separator,
                decimal=decimal,
                encoding=encoding,
                header_row=header_row,
                missing=codes,
                preview=preview,
            )
    # A code may also be a value label.
    return _blank_out(table, given, decimal)


def _check_options(separator: object, decimal: object, encoding: str | None, header_row: object, sheet: object) -> None:
    if separator is not None and not (isinstance(separator, str) and len(separator) == 1):
        raise OptionError(f"separator must be one character or 'tab', not {separator!r}.")
    if decimal is not None and not (isinstance(decimal, str) and decimal in MARKS):
        raise OptionError(f"decimal must be '.' or ',', not {decimal!r}.")
    if header_row is not None and not (isinstance(header_row, int) and header_row >= 1):
        raise OptionError(f"header_row must be a line number counted from 1, not {header_row!r}.")
    if not isinstance(sheet, str | Integral | None):
        raise OptionError(f"sheet must be a name or a position counted from 1, not {sheet!r}.")
    try:
        codecs.lookup("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError) as error:
        raise OptionError(f"There is no encoding {encoding!r}. Try 'utf-8' or 'cp1250'.") from error


def _blank_out(table: pd.DataFrame, codes: frozenset[str], decimal: str | None) -> pd.DataFrame:
    """Make gaps of the user's codes in every type of column, so that -99 also matches -99.0."""
    if not codes:
        return table
    numbers = [number for code in codes if (number := parse_number(code, decimal or ".")) is not None]
    return table.mask(table.isin([*codes, *numbers]))


def _local_file(path: str | PathLike[str]) -> Path:
    if not isinstance(path, str | PathLike):
        raise OptionError(f"read_table takes the path of a file, not {type(path).__name__}.")
    if "://" in str(path):
        raise DataError(f"Only local files can be read. Download {path} first.")
    file = Path(path).expanduser()
    with _explaining_failure(file):
        if not file.exists():
            nearest = get_close_matches(file.name, [other.name for other in file.parent.glob("*")], n=1)
            raise DataError("There is no such file." + (f" Did you mean {nearest[0]!r}?" if nearest else ""))
    return file


@contextmanager
def _explaining_failure(file: Path) -> Iterator[None]:
    """Give every failure to read a file as a DataError that names the file."""
    try:
        yield
    except (OptionError, FormulaError, MissingExtraError, MemoryError):
        raise
    except UnicodeError as error:
        raise DataError(
            f"Cannot read {file} as text: it has NUL bytes or an unknown encoding. If it is text, give the option "
            "encoding, such as 'cp1250' or 'utf-16-le'. Otherwise give it its format's extension, or export it as CSV."
        ) from error
    except OSError as error:
        raise DataError(f"Cannot read {file}. {error.strerror or error}.") from error
    # Each format's library has its own errors for a damaged file, and they share no base.
    except Exception as error:
        raise DataError(f"Cannot read {file}. {str(error).strip()}") from error
