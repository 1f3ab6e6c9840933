"""`rjmcmc`: posterior model probabilities by reversible jump (Green 1995; Hastie and Green 2012)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from modelsel import options
from modelsel.arrays import Floats
from modelsel.bayes.jumping.members import Member
from modelsel.bayes.jumping.moves import Move
from modelsel.bayes.jumping.result import Jumps
from modelsel.bayes.jumping.samplers.between_models import jump_across
from modelsel.bayes.jumping.samplers.between_terms import jump_over_terms
from modelsel.bayes.sampling.summary import tolerance_and_limit
from modelsel.bayes.sampling.target import Run
from modelsel.bayes.targets.formulas import FormulaOptions, with_free_terms
from modelsel.bayes.targets.lists import listed, log_listed_priors, require_comparable
from modelsel.bayes.targets.model import BayesModel, as_models
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import DataError, OptionError
from modelsel.models.model_priors import log_model_prior
from modelsel.models.regression import GLMRegression
from modelsel.selection.defaults import find_default
from modelsel.shared_options import EFFORT, SEED
from modelsel.threads import thread_pool

_PRECISION = 0.0025
_MOST_MODELS = 100
_CHAINS_OVER_TERMS, _CHAINS_FOR_A_MODEL = 16, 64


@recorded
def rjmcmc(
    models: str | Sequence[BayesModel | str] | Mapping[str, BayesModel | str],
    data: Any = None,
    *,
    model_prior: str | Sequence[float] | Mapping[str, float] | None = None,
    prior_size: float | None = None,
    moves: Move | Sequence[Move] = (),
    prior_only: bool = False,
    chains: int | None = None,
    precision: float | None = None,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **formula: Unpack[FormulaOptions],
) -> Jumps:
    """Sample models together with their parameters.

    Reversible jump chains move between the models, and stay in each in proportion to its posterior probability (Green
    1995). A formula must be of a generalised linear model without random terms, `impute`, `cluster` or
    `sampling_weights`.

    Parameters
    ----------
    models : list, dict or str
        Models or formulas, as for `compare_evidence`. A single formula stands for every subset of its terms, and
        takes `keep`, `exclude`, `require`, `max_correlation` and `max_terms` as `select` does.
    model_prior : list, dict or str, optional
        For listed models, a positive weight for each, in a list or by name; equal by default. For a formula's terms,
        "uniform", "bernoulli" or "beta-binomial". The default is then uniform, or beta-binomial with a size of 1 where
        the candidates are many for the observations.
    prior_size : float, optional
        The number of a formula's free terms that the model prior expects.
    moves : list of Move
        The jumps between listed models. By default they are built from a pilot run of each model.
    prior_only : bool
        Switch the likelihood off. The model prior must then come back, which tests the moves.
    chains : int, optional
        By default 64 for each listed model, up to 512, or 16 for a formula's terms.
    precision : float, optional
        Sampling stops when the Monte Carlo error of every listed model's probability, or of every term's, is below
        this; 0.0025 by default.
    effort : float
        Multiplies the budget, which for listed models is half a million evaluations of a likelihood for each.

    Returns
    -------
    Jumps
        The models' `probabilities` and `draws`, and for a formula each term's `inclusion`.

    Raises
    ------
    ModelselError
        If the chains never jump, or a move's dimensions, inverse or Jacobian is wrong; or if a single formula's
        counts are clearly overdispersed.

    Examples
    --------
    >>> import modelsel as ms
    >>> jumps = ms.rjmcmc("y ~ x1 + x2 + x3", ms.example("cement"), precision=0.02)
    >>> jumps.inclusion.idxmin()
    'x3'
    """
    tolerance, limit = tolerance_and_limit(precision, _PRECISION, most=1)
    moves, prior_only = options.several(moves), options.flag("prior_only", prior_only)
    count = None if chains is None else options.whole("chains", chains, 4, 4096)
    with thread_pool(workers) as pool, Progress("Sampling") as progress:
        run = replace(Run.start(seed, effort, pool, progress), heeded=not prior_only)
        if isinstance(models, str):
            if moves:
                raise OptionError("moves are for listed models. The jumps between a formula's terms are built in.")
            model = with_free_terms(models, data, formula)
            if model.regression.problem.space.most < 2:
                raise OptionError("rjmcmc needs at least two models, and no term here is free. Use evidence.")
            if not prior_only:
                _refuse_overdispersion(model.regression)
            by_size, notes = _prior_over_terms(model.regression, model_prior, prior_size)
            jumps = jump_over_terms(model, by_size, count or _CHAINS_OVER_TERMS, tolerance, limit, run)
            return replace(jumps, notes=jumps.notes + notes)

        names, built = _listed_models(models, data, formula, moves, prior_size)
        log_priors, run.budget = log_listed_priors(model_prior, names), run.budget * len(built) / 2
        members = [Member.explored(name, model, run) for name, model in zip(names, built, strict=True)]
        jumps = jump_across(
            members, log_priors, moves, count or _CHAINS_FOR_A_MODEL * min(len(built), 8), tolerance, limit, run
        )
    return replace(jumps, notes=jumps.notes + tuple(dict.fromkeys(note for model in built for note in model.notes)))


def _refuse_overdispersion(regression: GLMRegression) -> None:
    if (inflation := regression.problem.overdispersion()) > 1:
        family, wider = regression.problem.family.name, regression.problem.description.with_dispersion
        remedy = f"family={wider!r}" if wider else "the verb average, which allows for that"
        raise DataError(
            f"The counts vary more than a {family} model allows (ĉ = {inflation:.2f}), so terms with no effect "
            f"would seem certain. Use {remedy}."
        )


def _prior_over_terms(regression: GLMRegression, name: object, size: float | None) -> tuple[Floats, tuple[str, ...]]:
    """A model's log prior by its number of terms, and a note if the default is not the uniform prior."""
    space = regression.problem.space
    if name is not None or size is not None or len(space) <= 2 or not find_default(regression).crowded:
        return log_model_prior(space, "uniform" if name is None else name, size), ()
    return log_model_prior(space, "beta-binomial", 1), (
        "The candidates are many for so few observations, so the default model prior is beta-binomial with "
        "prior_size=1. A uniform one would favour noise.",
    )


def _listed_models(
    models: Any, data: Any, formula: FormulaOptions, moves: Sequence[Any], prior_size: float | None
) -> tuple[list[str], list[BayesModel]]:
    values, keys = listed("rjmcmc", models)
    if len(values) > _MOST_MODELS:
        raise OptionError(f"rjmcmc takes at most {_MOST_MODELS} listed models. Use compare_evidence, or one formula.")
    if prior_size is not None:
        raise OptionError("prior_size is for a formula's terms. Give listed models their weights in model_prior.")
    if not all(isinstance(move, Move) for move in moves):
        raise OptionError("moves must be a list of Move.")
    built = as_models(values, data, formula)
    names = keys or [model.name for model in built]
    require_comparable(names, [model.fingerprint for model in built])
    return names, built
