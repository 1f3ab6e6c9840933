"""The command that goes from a file to a whole report."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app
from modelsel.cli.bundles import Choosing
from modelsel.cli.flags import Formula, OutputFlags, Table
from modelsel.cli.inheriting import inheriting
from modelsel.errors import OptionError


@app.command
@inheriting
def report(
    table: Table,
    formula: Formula,
    /,
    *,
    page: Annotated[
        str | None, Parameter(name="--output", help="Write the HTML page to this file, as --report does.")
    ] = None,
    method: str,
    level: float,
    replicates: int | None,
    horizon: float | None,
    shared: Choosing = Choosing(),
) -> None:
    """Analyse a table from start to end: gaps, checks of fit, choice of terms, effects and validation.

    Gaps that would cost over a twentieth of the rows are imputed, unless you give --impute 0.

    Continuous terms are offered curves if the data have room for them, unless you give --no-curves.
    """
    if page is not None:
        output = shared.output or OutputFlags()
        if output.report is not None:
            raise OptionError("--output and --report both name the page. Give one of them.")
        shared = replace(shared, output=replace(output, report=page))
    shared.report(ms.report, table, formula, method=method, level=level, replicates=replicates, horizon=horizon)
