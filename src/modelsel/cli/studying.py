"""The commands that simulate artificial data."""

import sys
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app, show
from modelsel.cli.flags import Counts, LossFlags, Names, Numbers, OutputFlags, RunFlags, as_loss, given, split_names
from modelsel.cli.inheriting import inheriting
from modelsel.errors import OptionError
from modelsel.shared_options import documented_flags

Map = Annotated[int | None, Parameter(name="--map", help="Show this scenario's decision map, counted from 0.")]


@Parameter(name="*", group="Scenario")
@dataclass
@documented_flags
class ScenarioFlags:
    """
    Parameters
    ----------
    family
        gaussian (the default), binomial, poisson, negative-binomial, gamma, cox, ordinal, multinomial, beta,
        zero-inflated-poisson or zero-inflated-negative-binomial.
    link
        logit, probit or cloglog, for a binomial response.
    n
        Rows; 100 by default. This and the next four take several values, which are crossed.
    covariates
        Standard normal candidates; 10 by default.
    correlation
        Between neighbouring covariates; 0 by default.
    effects
        How many covariates have an effect; 1 by default.
    effect_size
        Their coefficients; 0.3 by default.
    taper
        The ratio of each effect to the one before; 1 by default.
    coefficients
        Fixed effects of x1, x2 and so on, in place of random ones.
    structure
        Of the correlations: autoregressive (the default), exchangeable or blocks.
    block_size
        5 by default.
    binary
        How many covariates are binary.
    factors
        How many are factors.
    levels
        Of each factor; 3 by default.
    intercept
        0 by default.
    prevalence
        A binomial response's mean, in place of the intercept.
    trials
        In each row of a binomial response; 1 by default.
    dispersion
        The Gaussian variance; α in a count's variance μ + αμ²; the Gamma's squared coefficient of variation; or
        the correlation of a row's trials.
    noise_df
        Makes Gaussian noise Student's t with these degrees of freedom.
    censored
        The share of a Cox model's times that are censored; 0.3 by default.
    categories
        The levels of an ordinal or multinomial response; 3 by default.
    zero_share
        The share of a zero-inflated model's rows that are always zero; 0.3 by default.
    precision
        Of a beta distribution; 10 by default.
    groups
        The rows fall into this many groups, each with an effect of its own. This and the next two take several values.
    icc
        The share of the variance that lies between groups; 0.2 by default.
    group_covariates
        How many covariates, from x1 on, are measured on the groups; 0 by default.
    analysis
        mixed (the default) has a random intercept for the groups, and pooled ignores them. Give both to compare.
    """

    family: str | None = None
    link: str | None = None
    n: Annotated[Counts, Parameter(name=["--n", "-n"])] = None
    covariates: Counts = None
    correlation: Numbers = None
    effects: Counts = None
    effect_size: Numbers = None
    taper: float | None = None
    coefficients: Numbers = None
    structure: str | None = None
    block_size: int | None = None
    binary: int | None = None
    factors: int | None = None
    levels: int | None = None
    intercept: float | None = None
    prevalence: float | None = None
    trials: int | None = None
    dispersion: float | None = None
    noise_df: float | None = None
    censored: float | None = None
    categories: int | None = None
    zero_share: float | None = None
    precision: float | None = None
    groups: Counts = None
    icc: Numbers = None
    group_covariates: Counts = None
    analysis: Names = None


@app.command
def study(
    plan: str | None = None,
    /,
    *,
    methods: Names = None,
    replicates: int | None = None,
    max_terms: int | None = None,
    prediction: bool | None = None,
    shrunken: bool | None = None,
    target: Names = None,
    store: str | None = None,
    scheduler: str | None = None,
    mapped: Map = None,
    output: OutputFlags | None = None,
    scenario: ScenarioFlags | None = None,
    loss: LossFlags | None = None,
    run: RunFlags | None = None,
) -> None:
    """Compare selection methods on artificial data.

    Parameters
    ----------
    plan
        A TOML study file, or example:karhunen. Options override what it says.
    methods
        The methods to compare; by default the nine standard ones and none.
    replicates
        Each has a data set with effects and one without; 1,000 by default.
    max_terms
        The most terms in a model.
    prediction
        Measure the prediction loss too.
    shrunken
        Score a lasso's own estimates in place of the refitted ones.
    target
        Measure the error in a coefficient, such as x1, or in the linear predictor at these values of the covariates.
    store
        An SQLite file that keeps each replicate's outcomes. A run resumes from it.
    scheduler
        The address of a Dask scheduler to run on.
    """
    if plan and given(scenario):
        flag = next(iter(given(scenario))).replace("_", "-")
        raise OptionError(f"The scenarios come from {plan}, so --{flag} does not apply.")
    result = ms.study(
        plan or ms.Scenario.grid(**given(scenario)),
        methods=split_names(methods),
        replicates=replicates,
        loss=as_loss(loss),
        max_terms=max_terms,
        prediction=prediction,
        shrunken=shrunken,
        target=_as_target(split_names(target)),
        store=store,
        scheduler=scheduler,
        **given(run),
    )
    show(result if mapped is None else result.decision_map(mapped), output)


def _as_target(words: list[str] | None) -> Any:
    try:
        return words and [float(word) for word in words]
    except ValueError:
        return " ".join(words or ())


@app.command
def results(
    store: str,
    /,
    *,
    methods: Names = None,
    outcomes: str | None = None,
    replay: tuple[int, int] | None = None,
    mapped: Map = None,
    output: OutputFlags | None = None,
    loss: LossFlags | None = None,
) -> None:
    """Rank what a study stored, under any loss, without simulating.

    Parameters
    ----------
    store
        The file that study --store wrote.
    methods
        By default all that it has.
    outcomes
        Write each replicate's outcomes to this CSV file.
    replay
        SCENARIO REPLICATE, counted from 0: print that replicate's data as CSV, in place of the ranking.
    """
    stored = ms.Store(store)
    if outcomes is not None:
        stored.export(outcomes)
    if replay:
        data, terms = stored.replay(*replay)
        print(f"True terms: {', '.join(terms) or 'none'}", file=sys.stderr)
        data.to_csv(sys.stdout, index=False)
        return
    result = stored.study(as_loss(loss), split_names(methods))
    show(result if mapped is None else result.decision_map(mapped), output)


@app.command
@inheriting
def sample_size(
    *,
    target: float,
    method: str,
    max_n: int,
    replicates: int,
    output: OutputFlags | None = None,
    scenario: ScenarioFlags | None = None,
    loss: LossFlags | None = None,
    run: RunFlags | None = None,
) -> None:
    """Find the number of rows at which a method's expected loss falls below a target."""
    first, *others = ms.Scenario.grid(**given(scenario))
    if others:
        raise OptionError("sample-size takes one value for each option of the scenario.")
    settings: dict[str, Any] = {
        "method": method,
        "loss": as_loss(loss) or "identify",
        "max_n": max_n,
        "replicates": replicates,
    }
    show(ms.sample_size(first, target=target, **settings | given(run)), output)
