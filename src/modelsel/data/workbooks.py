"""Read one sheet of an Excel or OpenDocument workbook."""

import io
from collections.abc import Collection
from typing import Any

import pandas as pd

from modelsel.data.cells import Conventions, tidy
from modelsel.data.columns import level_name
from modelsel.data.layout import SAMPLE_ROWS, find_header
from modelsel.data.numerals import evident_mark
from modelsel.errors import OptionError, suggestion


def read_workbook(
    raw: bytes,
    *,
    sheet: str | int | None,
    decimal: str | None,
    header_row: int | None,
    missing: Collection[str],
) -> pd.DataFrame:
    """A table from a workbook's bytes. The decimal mark matters only for numbers stored as text."""
    grid = _cells(raw, sheet)
    head = grid[: SAMPLE_ROWS + (header_row or 0)]
    rows = [[level_name(cell).strip() for cell in row] for row in head]
    header = find_header(rows, header_row)
    mark = decimal or evident_mark(cell for row in head for cell in row if isinstance(cell, str))

    def locate(value: str) -> str:
        return next(f"row {i}" for i, row in enumerate(grid, 1) if value in (str(cell).strip() for cell in row))

    body = pd.DataFrame(grid[header + 1 :], columns=range(len(rows[header])), dtype=object)
    return tidy(body, rows[header], Conventions(missing, decimal, mark, locate))


def _cells(raw: bytes, sheet: str | int | None) -> list[list[Any]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    numbered = {str(i): name for i, name in enumerate(book.sheet_names, start=1)}
    if sheet is None:
        names = [meta.name for meta in book.sheets_metadata if meta.visible == SheetVisibleEnum.Visible]
    elif sheet in book.sheet_names:
        names = [str(sheet)]
    elif str(sheet) in numbered:
        names = [numbered[str(sheet)]]
    else:
        raise OptionError(f"The workbook has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")
    cover: list[list[Any]] = []
    for name in names:
        grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        if sum(sum(cell != "" for cell in row) > 1 for row in grid[:SAMPLE_ROWS]) > 1:
            return grid
        # A sheet with one cell to a row is taken for a cover page, unless no other holds a table.
        cover = cover or grid
    return cover
