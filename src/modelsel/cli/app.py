"""The application that the commands join, and how they print."""

import functools
import sys
from collections.abc import Sequence
from json import dumps
from typing import TYPE_CHECKING, Any

from cyclopts import App, Parameter

import modelsel as ms
from modelsel.cli import hints, writing
from modelsel.cli.flags import FileFlags, OutputFlags, given
from modelsel.display.files import write_files

if TYPE_CHECKING:
    import pandas as pd

    from modelsel.display.result import Result

app = App(
    name="modelsel",
    help="Find the way of choosing regression variables that suits your data, and apply it.",
    version=ms.__version__,
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
)


def hints_for(arguments: Sequence[str]) -> hints.Hints:
    """The wording of this command line."""
    return hints.Hints(arguments, _flags, [name for name in app if not name.startswith("-")])


@functools.cache
def _flags(command: str) -> set[str]:
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter)
    return {name for argument in arguments for name in argument.names}


def show(result: "Result", output: OutputFlags | None, file: FileFlags | None = None) -> None:
    """Write the files that were asked for, all or none, and then print. `file` says how the table was read."""
    from modelsel.display import exports, text
    from modelsel.display.result import plain

    output, wording = output or OutputFlags(), hints.current.get()
    predictions = _predict(result, output.predict, output.times, file) if output.predict else None
    write_files(writing.contents(result, predictions, output))
    instead = None if output.predictions else predictions
    if output.json:
        data = wording.reword_notes(result.to_dict()) if instead is None else plain(instead)
        print(dumps(data, indent=2, allow_nan=False, default=str))
    elif instead is None:
        text.show(wording.reword_all(result.blocks()))
    else:
        sys.stdout.buffer.write(exports.as_csv(instead).encode())


def read_new_rows(path: str, file: FileFlags | None) -> "pd.DataFrame":
    """A second table, which follows the conventions of the first."""
    conventions = {name: value for name, value in given(file).items() if name not in ("sheet", "header_row")}
    rows = ms.read_table(path, **conventions)
    hints.current.get().tables.append(rows)
    return rows


def _predict(result: Any, path: str, times: list[float] | None, file: FileFlags | None) -> "pd.DataFrame":
    """New rows without labels are numbered from 1."""
    import pandas as pd

    from modelsel.display.exports import flat

    rows = read_new_rows(path, file)
    predictions = result.predict(rows, times) if times else result.predict(rows)
    if isinstance(predictions.index, pd.RangeIndex):
        predictions.index = pd.Index(predictions.index.to_numpy() + 1)
    elif isinstance(predictions.index, pd.MultiIndex) and isinstance(rows.index, pd.RangeIndex):
        predictions = predictions.rename(index=lambda row: row + 1, level=0)
    return flat(predictions, "row")
