"""The commands that choose a method."""

from typing import Annotated

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app, show
from modelsel.cli.bundles import Choosing
from modelsel.cli.flags import Counts, Formula, Names, Numbers, Table, split_names
from modelsel.errors import OptionError


@app.command
def advise(
    table: Table,
    formula: Formula,
    /,
    *,
    goal: str | None = None,
    target: str | None = None,
    methods: Names = None,
    blind: bool = False,
    effects: Counts = None,
    effect_size: Numbers = None,
    replicates: int | None = None,
    shrunken: bool | None = None,
    level: float = 0.95,
    full_simulation: bool = False,
    mapped: Annotated[bool, Parameter(name="--map")] = False,
    shared: Choosing = Choosing(),
) -> None:
    """Find which terms matter and how sure that is, and rank the selection methods on data like yours.

    Parameters
    ----------
    goal
        explain (the default), to find the true terms; predict; or estimate, for the effect of --target.
    target
        The term or coefficient whose effect to estimate, such as smoke or race[T.black]. It implies --goal estimate.
    methods
        The methods to compare; the least loss wins. By default bayes is advised, or blend to predict.
    blind
        Plan without looking at the response: plant effects on random terms, and let calibrated compete.
    effects
        How many effects to plant, which implies --blind: one number, or the lowest and the highest.
    effect_size
        The standard deviation that a planted effect adds to the linear predictor: one number, or the lowest and the
        highest.
    replicates
        By default they are doubled until the ranking is clear.
    shrunken
        Score and apply a lasso with its own estimates in place of the refitted ones. That is the default to predict.
    level
        Of the effects' intervals.
    full_simulation
        Simulate every row of a long table and search by branch and bound. By default both are cut short where safe.
    mapped
        Show the decision map: the winner at every prior and cost.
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
def degrees_of_freedom(
    table: Table,
    formula: Formula,
    /,
    *,
    method: str | None = None,
    replicates: int = 1000,
    shrunken: bool = False,
    shared: Choosing = Choosing(),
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
    shared.report(ms.degrees_of_freedom, table, formula, method=method, replicates=replicates, shrunken=shrunken)
