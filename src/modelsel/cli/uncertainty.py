"""The commands that show how unsure a choice is."""

import modelsel as ms
from modelsel.cli.app import app, show
from modelsel.cli.flags import (
    FileFlags,
    IntervalFlags,
    ResponseFlags,
    RunFlags,
    SpaceFlags,
    as_space,
    given,
)


@app.command
def average(
    table: str,
    formula: str,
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
    json: bool = False,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Average estimates over all the models.

    Parameters
    ----------
    table
        A file, or a bundled table such as example:birthwt.
    formula
        The widest model.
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
    json
        Print JSON.
    """
    data, settings = (
        ms.read_table(table, **given(file)),
        given(response) | as_space(space) | given(run) | given(intervals),
    )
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
    show(mix, json)


@app.command
def compare_priors(
    table: str,
    formula: str,
    /,
    *,
    json: bool = False,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Show inclusion probabilities under several priors, side by side.

    Parameters
    ----------
    table
        A file, or a bundled table such as example:birthwt.
    formula
        The widest model.
    json
        Print JSON.
    """
    data, settings = ms.read_table(table, **given(file)), given(response) | as_space(space) | given(run)
    show(ms.compare_priors(formula, data, **settings), json)


@app.command
def stability(
    table: str,
    formula: str,
    /,
    *,
    method: str | None = None,
    sampling: str = "bootstrap",
    replicates: int = 500,
    intervals: IntervalFlags | None = None,
    json: bool = False,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Run a method afresh on resamples of the rows.

    Parameters
    ----------
    table
        A file, or a bundled table such as example:birthwt.
    formula
        The widest model.
    method
        As for select.
    sampling
        bootstrap or half.
    replicates
        How many resamples.
    json
        Print JSON.
    """
    data, settings = (
        ms.read_table(table, **given(file)),
        given(response) | as_space(space) | given(run) | given(intervals),
    )
    show(ms.stability(formula, data, method=method, sampling=sampling, replicates=replicates, **settings), json)
