"""One command for each verb."""

from json import dumps
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import modelsel as ms
from modelsel.cli.flags import (
    FileFlags,
    LossFlags,
    ModelFlags,
    Names,
    RunFlags,
    ScenarioFlags,
    as_loss,
    given,
    split_names,
)

if TYPE_CHECKING:
    from modelsel.display.result import Result

app = App(
    name="modelsel",
    help="Find the way of choosing regression variables that suits your data, and apply it.",
    version=ms.__version__,
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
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
    model: ModelFlags | None = None,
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
        **given(model),
        **given(run),
    )
    _show(advice, json)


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
    shrunken: bool = False,
    json: bool = False,
    model: ModelFlags | None = None,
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
        aic, aicc, bic, bicc, ebic, lasso, lasso-1se, adaptive-lasso, stepwise, wald or none. By default bic,
        or ebic with more columns than rows.
    search
        auto, exhaustive, branch-and-bound, forward, backward or both.
    top
        How many models to show.
    folds
        Cross-validation folds for a lasso.
    shrunken
        Show a lasso's own estimates in place of the refitted ones.
    json
        Print JSON.
    """
    data = ms.read_table(table, **given(file))
    settings = given(model) | given(run)
    _show(
        ms.select(formula, data, method=method, search=search, top=top, folds=folds, shrunken=shrunken, **settings),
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
    _show(result, json)


def _show(result: "Result", json: bool) -> None:
    if json:
        print(dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        from modelsel.display import text

        text.show(result.blocks())
