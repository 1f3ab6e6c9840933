"""The commands that show how unsure a choice is."""

import modelsel as ms
from modelsel.cli.app import app, show
from modelsel.cli.flags import (
    FileFlags,
    Formula,
    IntervalFlags,
    LossFlags,
    OutputFlags,
    ResponseFlags,
    RunFlags,
    SpaceFlags,
    Table,
    as_loss,
    as_space,
    given,
)


@app.command
def average(
    table: Table,
    formula: Formula,
    /,
    *,
    by: str | None = None,
    g: float | str | None = None,
    model_prior: str = "uniform",
    prior_size: float | None = None,
    search: str = "auto",
    precision: float = 0.0025,
    dispersion: float | None = None,
    intervals: IntervalFlags | None = None,
    output: OutputFlags | None = None,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Average estimates over all the models.

    Parameters
    ----------
    by
        A criterion such as aicc, by default bic; a prior: g, hyper-g or zellner-siow; or stacking.
    g
        For the g-prior: a number, uip (the default) or bric.
    model_prior
        uniform, bernoulli or beta-binomial.
    prior_size
        The number of free terms that the model prior expects; by default half of them.
    search
        auto, exhaustive or mcmc.
    precision
        The Monte Carlo error at which sampling stops.
    dispersion
        ĉ for qaic, or s² for cp, in place of the full model's.
    """
    data = ms.read_table(table, **given(file))
    settings = given(response) | as_space(space) | given(run) | given(intervals)
    mix = ms.average(
        formula,
        data,
        by=by,
        g=g,
        model_prior=model_prior,
        prior_size=prior_size,
        search=search,
        precision=precision,
        dispersion=dispersion,
        **settings,
    )
    show(mix, output, file)


@app.command
def compare_priors(
    table: Table,
    formula: Formula,
    /,
    *,
    output: OutputFlags | None = None,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Show inclusion probabilities under several priors, side by side."""
    data, settings = ms.read_table(table, **given(file)), given(response) | as_space(space) | given(run)
    show(ms.compare_priors(formula, data, **settings), output)


@app.command
def stability(
    table: Table,
    formula: Formula,
    /,
    *,
    method: str | None = None,
    sampling: str = "bootstrap",
    replicates: int = 500,
    intervals: IntervalFlags | None = None,
    output: OutputFlags | None = None,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    loss: LossFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Run a method afresh on resamples of the rows.

    Parameters
    ----------
    method
        As for select.
    sampling
        bootstrap or half.
    replicates
        How many resamples.
    """
    data = ms.read_table(table, **given(file))
    settings = given(response) | as_space(space) | given(run) | given(intervals)
    show(
        ms.stability(
            formula, data, method=method, loss=as_loss(loss), sampling=sampling, replicates=replicates, **settings
        ),
        output,
        file,
    )
