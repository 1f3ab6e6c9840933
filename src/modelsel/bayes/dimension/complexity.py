"""`complexity`: a Bayesian model's effective number of parameters, in the senses of van der Linde (2012)."""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from modelsel import options
from modelsel.arrays import Floats
from modelsel.bayes.dimension.information import Base, mutual_information
from modelsel.bayes.dimension.predictive import WORST_SHAPE, Score, leave_one_out, waic
from modelsel.bayes.dimension.result import Complexity
from modelsel.bayes.sampling import bridges
from modelsel.bayes.sampling.estimate import Estimate
from modelsel.bayes.sampling.mixture import fit_mixture
from modelsel.bayes.sampling.pilot import explore
from modelsel.bayes.sampling.points import Points
from modelsel.bayes.sampling.summary import KEPT_DRAWS, evenly, imprecision_notes, tolerance_and_limit
from modelsel.bayes.sampling.target import Run, Target
from modelsel.bayes.targets.draws import read_draws
from modelsel.bayes.targets.formulas import FormulaOptions
from modelsel.bayes.targets.model import BayesModel, one_model
from modelsel.display.document import counted
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import OptionError
from modelsel.extras import MissingExtraError
from modelsel.shared_options import EFFORT, SEED
from modelsel.threads import thread_pool

_PRECISION = 0.1
_MOST_TERMS = 2e7  # log-likelihoods of single observations held at once, unless that leaves too few draws
_FEWEST_DRAWS = 400
_UNKNOWN = Score(math.nan, math.nan, math.nan)


@recorded
def complexity(
    model: BayesModel | str,
    data: Any = None,
    *,
    draws: Any = None,
    information: bool = True,
    precision: float | None = None,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **formula: Unpack[FormulaOptions],
) -> Complexity:
    """Measure a model's complexity: pD and DIC, WAIC, leave-one-out, and mutual information.

    pD is the effective number of parameters (Spiegelhalter et al. 2002). The mutual information says how much the data
    tell about the parameters (Wit et al. 2012). A formula must be of a generalised linear model without random terms,
    `impute`, `cluster` or `sampling_weights`.

    Parameters
    ----------
    model : BayesModel or str
        For WAIC and leave-one-out its log-likelihood must return a term for each observation, and for the mutual
        information it needs `simulate`. A formula has both. Leave-one-out needs arviz-stats.
    draws : optional
        Posterior draws to use instead of sampling, in any form that `evidence` takes.
    information : bool
        Whether to estimate the mutual information, which takes most of the time.
    precision : float, optional
        The Monte Carlo error at which the estimates of pD and of the information stop; 0.1 by default.
    effort : float
        Multiplies the budgets of work. The posterior has one, and so has each mutual information.

    Returns
    -------
    Complexity
        `pd`, `dic`, `waic`, `loo` and the measures of information, with their Monte Carlo errors.

    Examples
    --------
    >>> import modelsel as ms
    >>> size = ms.complexity("y ~ x1 + x2", ms.example("cement"), information=False)
    >>> 3 < size.pd < 4.5  # three coefficients and a variance
    True
    """
    tolerance, limit = tolerance_and_limit(precision, _PRECISION)
    information = options.flag("information", information)
    with thread_pool(workers) as pool, Progress("Sampling") as progress:
        run, built = Run.start(seed, effort, pool, progress), one_model(model, data, formula)
        target = built.target
        if not target.dimension:
            raise OptionError(f"{built.name!r} has no parameters, so every measure of its complexity is 0.")
        points, found = _posterior(target, draws, tolerance, run)
        z, mean, se = points.flat().z, float(points.log_likelihood.mean()), bridges.batch_error(points.log_likelihood)
        at_mean = run.evaluate(target, target.from_parameters(target.to_parameters(z).mean(axis=0, keepdims=True)))
        effective = 2 * (float(at_mean.log_likelihood[0]) - mean)
        in_sample, held_out, notes = _predictive(target, z)
        mutual = _mutual(target, z, found, tolerance, run) if information else None

    if not 0 < effective < math.inf:
        notes += ("The posterior mean fits worse than a typical draw, so pD and DIC mean nothing here.",)
    if information and mutual is None:
        notes += ("The mutual information needs simulate and data, or a formula whose weights describe its data.",)
    doubts = found.doubts + imprecision_notes(2 * se, limit, "That is pD's, which needs more draws or effort.")
    if mutual:
        remedy = "That is the mutual information's alone. Narrow the prior, or raise effort."
        doubts += imprecision_notes(float(np.max([error for _, error in mutual])), limit, remedy)
    under_prior, under_posterior = mutual or [(math.nan, math.nan)] * 2
    return Complexity(
        name=built.name,
        parameters=target.dimension,
        pd=effective,
        pd_se=2 * se,
        dic=effective - 2 * mean,
        p_waic=in_sample.parameters,
        waic=in_sample.value,
        waic_se=in_sample.se,
        p_loo=held_out.parameters,
        loo=held_out.value,
        loo_se=held_out.se,
        information_gain=mean - found.log_evidence,
        information_gain_se=math.hypot(se, found.se),
        prior_information=under_prior[0],
        prior_information_se=under_prior[1],
        posterior_information=under_posterior[0],
        posterior_information_se=under_posterior[1],
        converged=not doubts,
        notes=doubts + notes + built.notes,
        _setting=built.setting,
    )


def _posterior(target: Target, given: Any, precision: float, run: Run) -> tuple[Points, Estimate]:
    """Draws (steps, chains), enough for pD unless they are given, and the evidence."""
    if given is not None:
        points = read_draws(given, target, run)
        return points, bridges.from_draws(bridges.bridge, target, points, run)
    pilot = explore(target, run)
    points = bridges.posterior_draws(target, pilot, run, 64 * pilot.memory)
    while (error := 2 * bridges.batch_error(points.log_likelihood)) > precision and not run.spent:
        steps = math.ceil(len(points.z) * run.growth(error, precision, points.log_prior.size))
        points = Points.join([points, pilot.kernel.walk(target, points.take(-1), run, steps)])
    return points, bridges.from_draws(bridges.bridge, target, points, run)


def _predictive(target: Target, z: Floats) -> tuple[Score, Score, tuple[str, ...]]:
    """WAIC, leave-one-out, and notes on them."""
    first = target.pointwise(z[:1])
    count = int(np.clip(_MOST_TERMS / first[0].size, _FEWEST_DRAWS, KEPT_DRAWS)) if first else 1
    if (pointwise := target.pointwise(evenly(z, count))) is None:
        return _UNKNOWN, _UNKNOWN, ("For WAIC and leave-one-out, return a log-likelihood for each observation.",)
    try:
        held_out, doubtful = leave_one_out(*pointwise)
    except MissingExtraError as error:
        return waic(*pointwise), _UNKNOWN, (f"Leave-one-out was left out. {error}",)
    note = (
        f"WAIC and leave-one-out are unreliable: the posterior leans heavily on {counted(doubtful, 'observation')} "
        f"(Pareto k above {WORST_SHAPE})."
    )
    return waic(*pointwise), held_out, (note,) if doubtful else ()


def _mutual(target: Target, z: Floats, found: Estimate, precision: float, run: Run) -> list[tuple[float, float]] | None:
    """The mutual information and its error, under the prior and the posterior; None if the model cannot simulate."""
    random = run.random
    if target.simulated(z[0], random) is None:
        return None
    sample = target.draw_prior(random, max(KEPT_DRAWS, 20 * target.dimension))
    prior = Base(
        lambda count: target.draw_prior(random, count),
        lambda points: replace(run, heeded=False).evaluate(target, points).log_prior,
        fit_mixture(sample[np.isfinite(sample).all(axis=1)], random, 2),
    )
    posterior = Base(
        lambda count: z[random.integers(len(z), size=count)],
        lambda points: run.evaluate(target, points).log_density() - found.log_evidence,
        fit_mixture(evenly(z, KEPT_DRAWS), random, 4),
    )
    under_prior = mutual_information(target, prior, precision, replace(run, evaluations=0))
    value, se = mutual_information(target, posterior, precision, replace(run, evaluations=0))
    return [under_prior, (value, math.hypot(se, found.se))]
