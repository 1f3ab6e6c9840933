"""The files that a command writes beside what it prints."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Protocol

from modelsel.cli import hints
from modelsel.display import picture
from modelsel.display.files import Destination, check_destination, format_of, resolved
from modelsel.display.origin import command_line
from modelsel.errors import OptionError, listing

if TYPE_CHECKING:
    import pandas as pd

    from modelsel.display.result import Result

PREDICTING = ("select", "advise", "average", "stability", "rjmcmc", "report")

_REQUEST = re.compile(r"(?:([a-z_-]+)(?::(.+))?=)?(.*)", re.DOTALL)


class Requested(Protocol):
    """The flags that ask for files."""

    report: str | None
    plot: list[str] | None
    export: list[str] | None
    predict: str | None
    predictions: str | None
    times: list[float] | None


def check(output: Requested) -> None:
    """Refuse a file that could not be written, or that the command also reads, before any long work starts."""
    if output.predictions and not output.predict:
        raise OptionError("--predictions says where predictions go. Give the rows to predict with --predict.")
    if output.times and (not output.predict or command_line.get()[0] == "rjmcmc"):
        raise OptionError("--times says when to predict survival. It needs a Cox model, and rows from --predict.")
    if output.predict and command_line.get()[0] not in PREDICTING:
        raise OptionError(f"This command has no model to predict from. --predict works with {listing(PREDICTING)}.")
    if output.predict and not output.predict.startswith("example:") and not resolved(output.predict).exists():
        raise OptionError(f"--predict takes a table of the rows to predict, and there is no file {output.predict}.")
    words = [word.partition("=")[2] if word.startswith("--") else word for word in command_line.get()]
    named = [file for word in words for file in {resolved(word), resolved(_REQUEST.findall(word)[0][2])}]
    for path, _ in _requests(output):
        if named.count(check_destination(path)) > 1:
            raise OptionError(f"{path} is named twice, so writing it would destroy an input or another output.")


def contents(result: "Result", predictions: "pd.DataFrame | None", output: Requested) -> dict[Destination, Any]:
    """What each file is to hold. All of it is made before any is written."""
    return {path: make(result, predictions) for path, make in _requests(output)}


def _requests(output: Requested) -> Iterator[tuple[str, Callable[[Any, Any], str | bytes]]]:
    if output.report is not None:
        yield output.report, lambda result, _: result._page(hints.current.get().reword_all)
    for request in output.plot or ():
        yield _plot(*_REQUEST.findall(request)[0])
    for request in output.export or ():
        name, _, path = _REQUEST.findall(request)[0]
        yield _table(path, lambda result, _, name=name: result._exported(name or None))
    if output.predictions is not None:
        yield _table(output.predictions, lambda _, predictions: predictions)


def _plot(kind: str, of: str, path: str) -> tuple[str, Callable[[Any, Any], bytes]]:
    form = format_of(path, picture.FORMATS)
    return path, lambda result, _: result.picture(kind or None, of or None).image(form)


def _table(path: str, frame: Callable[..., "pd.DataFrame"]) -> tuple[str, Callable[[Any, Any], str]]:
    from modelsel.display import exports

    render = format_of(path, exports.FORMATS)
    return path, lambda result, predictions: render(frame(result, predictions))
