"""The command that measures how well a chosen model predicts."""

import modelsel as ms
from modelsel.cli.app import app, read_new_rows
from modelsel.cli.bundles import Choosing
from modelsel.cli.flags import Formula, Table
from modelsel.cli.inheriting import inheriting


@app.command
@inheriting
def validate(
    table: Table,
    formula: Formula,
    /,
    *,
    method: str | None,
    search: str,
    dispersion: float | None,
    shrunken: bool,
    resampling: str,
    folds: int | None,
    replicates: int | None,
    test: str | None,
    horizon: float | None,
    shared: Choosing = Choosing(),
) -> None:
    """Estimate how well the chosen model will predict new rows, by repeating the choice in resamples."""
    shared.report(
        ms.validate,
        table,
        formula,
        method=method,
        search=search,
        dispersion=dispersion,
        shrunken=shrunken,
        resampling=resampling,
        folds=folds,
        replicates=replicates,
        test=None if test is None else read_new_rows(test, shared.file),
        horizon=horizon,
    )
