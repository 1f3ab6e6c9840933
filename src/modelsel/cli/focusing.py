"""The command that chooses a model for one target."""

from typing import Annotated, Any

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app
from modelsel.cli.bundles import Searching
from modelsel.cli.flags import Formula, Numbers, Table
from modelsel.cli.inheriting import inheriting


@app.command
@inheriting
def focus(
    table: Table,
    formula: Formula,
    /,
    *,
    target: Annotated[list[str], Parameter(consume_multiple=True)],
    rows: str,
    outcome: str | None,
    penalty: str | None,
    strength: Numbers,
    search: str,
    level: float,
    top: int | None,
    dispersion: float | None,
    shared: Searching = Searching(),
) -> None:
    """Rank the models by how well they estimate one target.

    Parameters
    ----------
    target
        Coefficients by name; a file of rows to predict at; or one row, as age=30 race=white.
    """
    shared.report(
        ms.focus,
        table,
        formula,
        target=_as_target(target),
        rows=rows,
        outcome=outcome,
        penalty=penalty,
        strength=strength,
        search=search,
        level=level,
        top=top,
        dispersion=dispersion,
    )


def _as_target(words: list[str]) -> Any:
    """A row if every word is column=value. In a coefficient's name, an equals sign is inside brackets."""
    from modelsel.data.reading.numerals import parse_number

    pairs = [word.partition("=") for word in words]
    if all(name and sign and sum(map(name.count, "([")) == sum(map(name.count, ")]")) for name, sign, _ in pairs):
        return {name: text if (number := parse_number(text, ".")) is None else number for name, _, text in pairs}
    return words[0] if len(words) == 1 else words
