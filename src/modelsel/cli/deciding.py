"""The commands that choose a method."""

from typing import Annotated

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app, show
from modelsel.cli.flags import (
    Counts,
    FileFlags,
    Formula,
    LossFlags,
    Names,
    Numbers,
    OutputFlags,
    ResponseFlags,
    RunFlags,
    SpaceFlags,
    Table,
    as_loss,
    as_space,
    given,
    split_names,
)


@app.command
def advise(
    table: Table,
    formula: Formula,
    /,
    *,
    goal: str | None = None,
    methods: Names = None,
    effects: Counts = None,
    effect_size: Numbers = None,
    replicates: int | None = None,
    shrunken: bool = False,
    full_simulation: bool = False,
    mapped: Annotated[bool, Parameter(name="--map")] = False,
    output: OutputFlags | None = None,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    loss: LossFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Rank selection methods by expected loss on your own rows, and apply the winner.

    Parameters
    ----------
    goal
        explain (the default), to find the true terms; or predict.
    methods
        The methods to compare; by default the nine standard ones, calibrated and none.
    effects
        How many effects to plant: one number, or the lowest and the highest.
    effect_size
        The standard deviation that one adds to the linear predictor: one number, or the lowest and the highest.
    replicates
        By default they are doubled until the winner is clear.
    shrunken
        Score and apply a lasso with its own estimates in place of the refitted ones.
    full_simulation
        Simulate every row of a long table, which by default is condensed where that is safe.
    mapped
        Show the decision map: the winner at every prior and cost.
    """
    advice = ms.advise(
        formula,
        ms.read_table(table, **given(file)),
        goal=goal,
        loss=as_loss(loss),
        shrunken=shrunken,
        full_simulation=full_simulation,
        methods=split_names(methods),
        effects=effects,
        effect_size=effect_size,
        replicates=replicates,
        **given(response),
        **as_space(space),
        **given(run),
    )
    show(advice.decision_map() if mapped else advice, output, file)


@app.command
def degrees_of_freedom(
    table: Table,
    formula: Formula,
    /,
    *,
    method: str | None = None,
    replicates: int = 1000,
    shrunken: bool = False,
    output: OutputFlags | None = None,
    response: ResponseFlags | None = None,
    space: SpaceFlags | None = None,
    loss: LossFlags | None = None,
    run: RunFlags | None = None,
    file: FileFlags | None = None,
) -> None:
    """Estimate the degrees of freedom that a method spends, search included.

    Parameters
    ----------
    method
        As for select.
    replicates
        Of the parametric bootstrap.
    shrunken
        Measure a lasso's own estimates in place of the refitted ones.
    """
    data, settings = ms.read_table(table, **given(file)), given(response) | as_space(space) | given(run)
    show(
        ms.degrees_of_freedom(
            formula, data, method=method, loss=as_loss(loss), replicates=replicates, shrunken=shrunken, **settings
        ),
        output,
    )
