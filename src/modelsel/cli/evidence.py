"""The commands that weigh regressions by their Bayesian evidence."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import modelsel as ms
from modelsel.cli.app import app
from modelsel.cli.bundles import Fitting
from modelsel.cli.flags import Formula, Numbers, SpaceFlags, Table, as_space, given, split_names
from modelsel.cli.inheriting import inheriting
from modelsel.shared_options import documented_flags

Model = Annotated[str, Parameter(help='One model, such as "low ~ age + smoke".')]
Draws = Annotated[str | None, Parameter(help="A file of posterior draws to use, with a column for each parameter.")]


@Parameter(name="*", group="Prior")
@dataclass
@documented_flags
class PriorFlags:
    prior_mean: Numbers = None
    prior_sd: Numbers = None
    standardise: Annotated[bool | None, Parameter(negative="--no-standardise")] = None
    prior_shape: float | None = None
    prior_rate: float | None = None
    dispersion: float | None = None


@Parameter(name="*", group="Running")
@dataclass
@documented_flags
class SamplingFlags:
    """
    Parameters
    ----------
    precision
        The Monte Carlo error at which sampling stops.
    """

    precision: float | None = None
    effort: float | None = None
    seed: int | None = None
    workers: int | None = None


@dataclass(frozen=True)
class Sampling(Fitting):
    prior: PriorFlags | None = None
    run: SamplingFlags | None = None

    def settings(self) -> dict[str, Any]:
        return super().settings() | given(self.prior) | given(self.run)

    @property
    def families(self) -> list[str] | None:
        return split_names([self.settings().get("family", "auto")])


@app.command
@inheriting
def evidence(
    table: Table,
    formula: Model,
    /,
    *,
    method: str,
    draws: Draws,
    shared: Sampling = Sampling(),
) -> None:
    """Estimate the log evidence of one regression."""
    shared.report(ms.evidence, table, formula, method=method, draws=draws, family=shared.families)


@app.command
@inheriting
def compare_evidence(
    table: Table,
    /,
    *formulas: str,
    method: str,
    model_prior: Numbers,
    shared: Sampling = Sampling(),
) -> None:
    """Give Bayes factors and posterior probabilities for several regressions.

    Parameters
    ----------
    formulas
        The models, all of one response.
    model_prior
        A weight for each model; equal by default.
    """
    shared.report(ms.compare_evidence, table, formulas, method=method, model_prior=model_prior, family=shared.families)


@app.command
@inheriting
def rjmcmc(
    table: Table,
    formula: Formula,
    /,
    *,
    model_prior: str | None,
    prior_size: float | None,
    prior_only: bool,
    chains: int | None,
    space: SpaceFlags | None = None,
    shared: Sampling = Sampling(),
) -> None:
    """Sample a regression's terms together with their coefficients, by reversible jump.

    Parameters
    ----------
    model_prior
        uniform, bernoulli or beta-binomial. By default uniform, unless the candidates are many for the observations.
    chains
        16 by default.
    """
    own = {"model_prior": model_prior, "prior_size": prior_size, "prior_only": prior_only, "chains": chains}
    shared.report(ms.rjmcmc, table, formula, **own, **as_space(space))


@app.command
@inheriting
def complexity(
    table: Table,
    formula: Model,
    /,
    *,
    information: Annotated[bool, Parameter(negative="--no-information")],
    draws: Draws,
    shared: Sampling = Sampling(),
) -> None:
    """Measure a Bayesian regression's complexity: pD and DIC, WAIC, leave-one-out and mutual information."""
    shared.report(ms.complexity, table, formula, information=information, draws=draws, family=shared.families)
