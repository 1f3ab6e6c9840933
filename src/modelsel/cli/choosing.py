"""The commands that choose a method or a model."""

from typing import Annotated

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app, show
from modelsel.cli.flags import (
    FileFlags,
    LossFlags,
    Names,
    ResponseFlags,
    RunFlags,
    ScenarioFlags,
    SpaceFlags,
    as_loss,
    as_space,
    given,
    split_names,
)


@app.command
def advise(
    table: str,
    formula: str,
    /,
    *,
    methods: Names = None,
    effects: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    effect_size: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    replicates: int | None = None,
    json: bool = False,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    loss: LossFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Rank selection methods by expected loss on your own rows, and apply the winner.

    Parameters
    ----------
    table
        A file, or a bundled table such as example:birthwt.
    formula
        The widest model, such as "low ~ ." or "y ~ a * b + log(x)".
    methods
        The methods to compare; by default the nine standard ones and none.
    effects
        How many effects to plant: one number, or the lowest and the highest.
    effect_size
        The standard deviation that one adds to the linear predictor: one number, or the lowest and the highest.
    replicates
        By default they are doubled until the winner is clear.
    json
        Print JSON.
    """
    advice = ms.advise(
        formula,
        ms.read_table(table, **given(file)),
        loss=as_loss(loss),
        methods=split_names(methods),
        effects=effects,
        effect_size=effect_size,
        replicates=replicates,
        **given(response),
        **as_space(space),
        **given(run),
    )
    show(advice, json)


@app.command
def select(
    table: str,
    formula: str,
    /,
    *,
    method: str | None = None,
    search: str = "auto",
    top: int = 10,
    folds: int = 10,
    dispersion: float | None = None,
    shrunken: bool = False,
    json: bool = False,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Choose the terms of a regression by one method.

    Parameters
    ----------
    table
        A file, or a bundled table such as example:birthwt.
    formula
        The widest model, such as "low ~ ." or "y ~ a * b + log(x)".
    method
        A criterion (aic, aicc, bic, bicc, ebic, hq, qaic, qaicc, cp, tic, loo, cv, penalty=NUMBER), lasso, lasso-1se,
        adaptive-lasso, boosting, stepwise, wald or none. By default bic, or ebic with more columns than rows.
    search
        auto, exhaustive, branch-and-bound, forward, backward or both.
    top
        How many models to show.
    folds
        For cross-validation.
    dispersion
        ĉ for qaic, or s² for cp, in place of the full model's.
    shrunken
        Show a lasso's own estimates in place of the refitted ones.
    json
        Print JSON.
    """
    data = ms.read_table(table, **given(file))
    settings = given(response) | as_space(space) | given(run)
    show(
        ms.select(
            formula,
            data,
            method=method,
            search=search,
            top=top,
            folds=folds,
            dispersion=dispersion,
            shrunken=shrunken,
            **settings,
        ),
        json,
    )


@app.command
def study(
    *,
    methods: Names = None,
    replicates: int = 1000,
    max_terms: int | None = None,
    json: bool = False,
    scenario: ScenarioFlags | None = None,
    loss: LossFlags | None = None,
    run: RunFlags | None = None,
) -> None:
    """Compare selection methods on artificial data.

    Parameters
    ----------
    methods
        The methods to compare; by default the nine standard ones and none.
    replicates
        Each has a data set with effects and one without.
    max_terms
        The most terms in a model.
    json
        Print JSON.
    """
    result = ms.study(
        ms.Scenario(**given(scenario)),
        methods=split_names(methods),
        replicates=replicates,
        loss=as_loss(loss),
        max_terms=max_terms,
        **given(run),
    )
    show(result, json)


@app.command
def compare(
    table: str,
    /,
    *formulas: str,
    method: str = "aicc",
    folds: int = 10,
    dispersion: float | None = None,
    seed: int = 0,
    json: bool = False,
    response: ResponseFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Rank a list of candidate models by a criterion.

    Parameters
    ----------
    table
        A file, or a bundled table such as example:birthwt.
    formulas
        One for each model. To give each its own family, list the families with commas.
    method
        aic, aicc, bic, bicc, hq, qaic, qaicc, cp, tic, loo, cv or penalty=NUMBER.
    folds
        For cross-validation.
    dispersion
        ĉ for qaic, or s² for cp, in place of the largest model's.
    seed
        Fixes the folds.
    json
        Print JSON.
    """
    data, settings = ms.read_table(table, **given(file)), given(response)
    settings["family"] = settings.get("family", "auto").split(",")
    show(ms.compare(formulas, data, method=method, folds=folds, dispersion=dispersion, seed=seed, **settings), json)


@app.command
def degrees_of_freedom(
    table: str,
    formula: str,
    /,
    *,
    method: str | None = None,
    replicates: int = 1000,
    shrunken: bool = False,
    json: bool = False,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Estimate the degrees of freedom that a method spends, search included.

    Parameters
    ----------
    table
        A file, or a bundled table such as example:birthwt.
    formula
        The widest model.
    method
        As for select.
    replicates
        Of the parametric bootstrap.
    shrunken
        Measure a lasso's own estimates in place of the refitted ones.
    json
        Print JSON.
    """
    data, settings = ms.read_table(table, **given(file)), given(response) | as_space(space) | given(run)
    show(
        ms.degrees_of_freedom(formula, data, method=method, replicates=replicates, shrunken=shrunken, **settings), json
    )
