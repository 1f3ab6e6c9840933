"""The commands that choose a model."""

from typing import Annotated

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app
from modelsel.cli.bundles import Choosing, Fitting
from modelsel.cli.flags import Formula, Table
from modelsel.cli.inheriting import inheriting
from modelsel.shared_options import FAMILY, SHARED


@app.command
@inheriting
def select(
    table: Table,
    formula: Formula,
    /,
    *,
    method: str | None,
    search: str,
    top: int,
    folds: int,
    dispersion: float | None,
    shrunken: bool,
    shared: Choosing = Choosing(),
) -> None:
    """Choose the terms of a regression by one method."""
    shared.report(
        ms.select,
        table,
        formula,
        method=method,
        search=search,
        top=top,
        folds=folds,
        dispersion=dispersion,
        shrunken=shrunken,
    )


@app.command
@inheriting
def compare(
    table: Table,
    /,
    *formulas: str,
    method: str | None,
    folds: int,
    dispersion: float | None,
    seed: Annotated[int, Parameter(help=SHARED["seed"].help)],
    workers: Annotated[int | None, Parameter(help=SHARED["workers"].help)],
    shared: Fitting = Fitting(),
) -> None:
    """Rank a list of candidate models by a criterion.

    Parameters
    ----------
    formulas
        One for each model. To give each its own family, list the families with commas.
    """
    family = shared.settings().get("family", FAMILY).split(",")
    own = {"method": method, "folds": folds, "dispersion": dispersion, "seed": seed, "workers": workers}
    shared.report(ms.compare, table, formulas, family=family, **own)
