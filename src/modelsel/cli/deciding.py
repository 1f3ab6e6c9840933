"""The commands that choose a method."""

from typing import Annotated

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app, show
from modelsel.cli.bundles import Choosing
from modelsel.cli.flags import Counts, Formula, Names, Numbers, Table, split_names
from modelsel.cli.inheriting import inheriting
from modelsel.errors import OptionError


@app.command
@inheriting
def advise(
    table: Table,
    formula: Formula,
    /,
    *,
    goal: str | None,
    target: str | None,
    methods: Names,
    blind: bool,
    effects: Counts,
    effect_size: Numbers,
    replicates: int | None,
    shrunken: bool | None,
    level: float,
    full_simulation: bool,
    mapped: Annotated[bool, Parameter(name="--map")] = False,
    shared: Choosing = Choosing(),
) -> None:
    """Find which terms matter and how sure that is, and rank the selection methods on data like yours.

    Parameters
    ----------
    methods
        The methods to compare; the least loss wins. By default bayes is advised, or blend to predict.
    effects
        How many effects to plant, which implies --blind: one number, or the lowest and the highest.
    effect_size
        The standard deviation that a planted effect adds to the linear predictor: one number, or two for a range.
    mapped
        Show the decision map: which method would be best under other priors and costs.
    """
    if mapped and shared.output and shared.output.predict:
        raise OptionError("A decision map has no model to predict from. Give --map or --predict.")
    if mapped and (target is not None or goal == "estimate"):
        raise OptionError("An estimate has no costs to map. Give --map or --goal estimate.")
    advice = shared.apply(
        ms.advise,
        table,
        formula,
        goal=goal,
        target=target,
        blind=blind,
        level=level,
        shrunken=shrunken,
        full_simulation=full_simulation,
        methods=split_names(methods),
        effects=effects,
        effect_size=effect_size,
        replicates=replicates,
    )
    show(advice.decision_map() if mapped else advice, shared.output, shared.file)


@app.command
@inheriting
def degrees_of_freedom(
    table: Table,
    formula: Formula,
    /,
    *,
    method: str | None,
    replicates: int,
    shrunken: bool,
    shared: Choosing = Choosing(),
) -> None:
    """Estimate the degrees of freedom that a method spends, search included."""
    shared.report(ms.degrees_of_freedom, table, formula, method=method, replicates=replicates, shrunken=shrunken)
