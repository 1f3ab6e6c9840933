"""The application that the commands join, and how they print."""

import sys
from json import dumps
from typing import TYPE_CHECKING, Any

from cyclopts import App, Parameter

import modelsel as ms
from modelsel.cli import writing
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


def show(result: "Result", output: OutputFlags | None, file: FileFlags | None = None) -> None:
    """Write the files that were asked for, all or none, and then print. `file` says how the table was read."""
    from modelsel.display import exports, text
    from modelsel.display.result import plain

    output = output or OutputFlags()
    predictions = _predict(result, output.predict, file) if output.predict else None
    write_files(writing.contents(result, predictions, output))
    instead = None if output.predictions else predictions
    if output.json:
        print(dumps(result.to_dict() if instead is None else plain(instead), indent=2, allow_nan=False, default=str))
    elif instead is None:
        text.show(result.blocks())
    else:
        sys.stdout.buffer.write(exports.as_csv(instead).encode())


def _predict(result: Any, path: str, file: FileFlags | None) -> "pd.DataFrame":
    """The new rows follow the table's conventions. Those without labels are numbered from 1."""
    import pandas as pd

    from modelsel.display.exports import flat

    conventions = {name: value for name, value in given(file).items() if name not in ("sheet", "header_row")}
    predictions = result.predict(ms.read_table(path, **conventions))
    if isinstance(predictions.index, pd.RangeIndex):
        predictions.index = pd.Index(predictions.index.to_numpy() + 1)
    return flat(predictions, "row")
