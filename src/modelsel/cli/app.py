"""The application that the commands join, and how they print."""

from json import dumps
from typing import TYPE_CHECKING

from cyclopts import App, Parameter

import modelsel as ms
from modelsel.cli.flags import OutputFlags

if TYPE_CHECKING:
    from modelsel.display.result import Result

app = App(
    name="modelsel",
    help="Find the way of choosing regression variables that suits your data, and apply it.",
    version=ms.__version__,
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
)


def show(result: "Result", output: OutputFlags | None) -> None:
    if output and output.json:
        print(dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        from modelsel.display import text

        text.show(result.blocks())
