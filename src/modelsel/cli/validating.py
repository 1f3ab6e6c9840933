"""The command that measures how well a chosen model predicts."""

import modelsel as ms
from modelsel.cli.app import app
from modelsel.cli.bundles import Choosing
from modelsel.cli.flags import Formula, Table, given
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
    conventions = {name: value for name, value in given(shared.file).items() if name not in ("sheet", "header_row")}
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
        test=None if test is None else ms.read_table(test, **conventions),
        horizon=horizon,
    )
