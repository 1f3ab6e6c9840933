"""The commands that choose a model."""

import modelsel as ms
from modelsel.cli.app import app, show
from modelsel.cli.flags import (
    FileFlags,
    Formula,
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
def select(
    table: Table,
    formula: Formula,
    /,
    *,
    method: str | None = None,
    search: str = "auto",
    top: int = 10,
    folds: int = 10,
    dispersion: float | None = None,
    shrunken: bool = False,
    output: OutputFlags | None = None,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    loss: LossFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Choose the terms of a regression by one method.

    Parameters
    ----------
    method
        A criterion (aic, aicc, bic, bicc, ebic, hq, qaic, qaicc, cp, tic, loo, cv, penalty=NUMBER), lasso, lasso-1se,
        adaptive-lasso, boosting, stepwise, wald, calibrated (to the loss), full or none. By default bic, or ebic
        with more columns than rows.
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
    """
    data = ms.read_table(table, **given(file))
    settings = given(response) | as_space(space) | given(run)
    show(
        ms.select(
            formula,
            data,
            method=method,
            loss=as_loss(loss),
            search=search,
            top=top,
            folds=folds,
            dispersion=dispersion,
            shrunken=shrunken,
            **settings,
        ),
        output,
        file,
    )


@app.command
def compare(
    table: Table,
    /,
    *formulas: str,
    method: str = "aicc",
    folds: int = 10,
    dispersion: float | None = None,
    seed: int = 0,
    output: OutputFlags | None = None,
    response: ResponseFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Rank a list of candidate models by a criterion.

    Parameters
    ----------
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
    """
    data, settings = ms.read_table(table, **given(file)), given(response)
    settings["family"] = settings.get("family", "auto").split(",")
    show(ms.compare(formulas, data, method=method, folds=folds, dispersion=dispersion, seed=seed, **settings), output)
