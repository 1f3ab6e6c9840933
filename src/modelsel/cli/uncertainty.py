"""The commands that show how unsure a choice is."""

import modelsel as ms
from modelsel.cli.app import app
from modelsel.cli.bundles import Choosing, Searching
from modelsel.cli.flags import Formula, IntervalFlags, Table, given
from modelsel.cli.inheriting import inheriting


@app.command
@inheriting
def average(
    table: Table,
    formula: Formula,
    /,
    *,
    by: str | None,
    g: float | str | None,
    model_prior: str,
    prior_size: float | None,
    search: str,
    precision: float,
    dispersion: float | None,
    intervals: IntervalFlags | None = None,
    shared: Searching = Searching(),
) -> None:
    """Average estimates over all the models."""
    shared.report(
        ms.average,
        table,
        formula,
        by=by,
        g=g,
        model_prior=model_prior,
        prior_size=prior_size,
        search=search,
        precision=precision,
        dispersion=dispersion,
        **given(intervals),
    )


@app.command
def compare_priors(
    table: Table,
    formula: Formula,
    /,
    *,
    shared: Searching = Searching(),
) -> None:
    """Show inclusion probabilities under several priors, side by side."""
    shared.report(ms.compare_priors, table, formula)


@app.command
@inheriting
def stability(
    table: Table,
    formula: Formula,
    /,
    *,
    method: str | None,
    sampling: str,
    replicates: int,
    intervals: IntervalFlags | None = None,
    shared: Choosing = Choosing(),
) -> None:
    """Run a method afresh on resamples of the rows."""
    shared.report(
        ms.stability, table, formula, method=method, sampling=sampling, replicates=replicates, **given(intervals)
    )
