"""`degrees_of_freedom`: what a method spends by choosing as well as by fitting (Ye 1998; Efron 2004).

The covariance penalty is Σ cov(β̂ⱼ, uⱼ), with uⱼ the score of parameter j at the truth. If Gaussian that is
Σ cov(ŷᵢ, yᵢ)/σ². For a fixed model it is the number of coefficients.
"""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from modelsel import options
from modelsel.arrays import Flags, Floats
from modelsel.decision.freedom.result import DegreesOfFreedom
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.models.fits import fit_full
from modelsel.models.folding import FOLDS, Resolution
from modelsel.models.pooling.problem import require_one_table
from modelsel.models.problem import Problem
from modelsel.models.regression import ModelOptions, build_regression
from modelsel.selection.budget import Budget
from modelsel.selection.defaults import weighted_for
from modelsel.selection.fit_cache import Method, own_coefficients
from modelsel.selection.methods import METHODS
from modelsel.selection.select import Settings, apply_method, ready_method, run_method
from modelsel.shared_options import EFFORT, SEED
from modelsel.simulation.loss import GivenLoss
from modelsel.simulation.replicates import MOST_REPLICATES, require_simulation, streams
from modelsel.simulation.truths import fitted_model
from modelsel.threads import chunks, thread_pool


@recorded
def degrees_of_freedom(
    formula: str,
    data: Any,
    *,
    method: Any = None,
    loss: GivenLoss | None = None,
    replicates: int = 1000,
    shrunken: bool = False,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> DegreesOfFreedom:
    """Estimate a method's generalised degrees of freedom by a parametric bootstrap.

    A search fits the data more closely than the chosen model's number of coefficients suggests, and the covariance
    penalty measures by how much (Efron 2004). Responses are drawn from the full model, and the method is run afresh on
    each. If the full model has no residual degrees of freedom they are drawn from the chosen one, or from the lasso's
    for a method that never refits. Counts keep any clear overdispersion.

    Parameters
    ----------
    method : str or float, optional
        The method that chooses the terms: any that `select` takes, with the same default.
    replicates : int
        The number of simulated responses.
    shrunken : bool
        Use a lasso's own estimates in place of the refitted ones.

    Returns
    -------
    DegreesOfFreedom
        The estimate `df`, beside `nominal`, the mean number of coefficients that the method chose.

    Examples
    --------
    >>> import modelsel as ms
    >>> cost = ms.degrees_of_freedom("y ~ .", ms.example("uscrime"), method="aic", replicates=200)
    >>> cost.df > cost.nominal
    True
    """
    settings = Settings(effort=effort, shrunken=shrunken, seed=seed, loss=loss)
    replicates = options.whole("replicates", replicates, 2, MOST_REPLICATES)
    with thread_pool(workers) as pool, Progress("Simulating") as progress:
        regression = weighted_for(build_regression(formula, data, **model), method)
        require_one_table(regression.problem, "degrees_of_freedom", "Give one table, without impute.")
        require_simulation(regression.problem, "degrees_of_freedom")
        rule = ready_method(regression, method, settings, pool)
        selection = apply_method(regression, rule, settings, pool)
        full = fit_full(regression.problem)
        roomy = full is not None and full.rank[0] < regression.problem.n
        source = np.ones(len(regression.problem.space), bool)
        if not roomy:  # Shrunken estimates can have more terms than could be refitted.
            chooser = rule if rule.refits else METHODS["lasso"]
            source = run_method(regression, chooser, replace(settings, shrunken=False), pool)[1].masks[0]
        bootstrap = _Bootstrap(regression.problem, source, rule, settings)
        parts = []
        for part in pool.map(bootstrap, chunks(0, replicates, bootstrap.budget.batch)):
            parts.append(part)
            progress.reach(len(parts) * bootstrap.budget.batch / replicates)
    covariances, ranks = np.concatenate(parts).T
    df, inflation = float(covariances.mean()), regression.problem.overdispersion()
    dispersions = 1 if inflation > 1 else regression.problem.dispersions
    return DegreesOfFreedom(
        method=rule.name,
        df=df,
        se=float(covariances.std(ddof=1) / replicates**0.5),
        nominal=float(ranks.mean()),
        score=-2 * selection.loglik / inflation + 2 * (df + dispersions),
        selection=selection,
        replicates=replicates,
        seed=settings.seed,
        _criterion="QAIC" if inflation > 1 else "AIC",
    )


class _Bootstrap:
    """Gives each replicate's covariance penalty and the rank that the method chose."""

    def __init__(self, rows: Problem, source: Flags, method: Method, settings: Settings) -> None:
        self._method, self._settings = method, settings
        self._problem = rows.with_folds(max(method.resolution, Resolution.FOLDS), FOLDS, settings.seed)
        self.budget = Budget(self._problem, settings.effort)
        self._truth = fitted_model(rows, self._problem, source)

    def __call__(self, numbers: range) -> Floats:
        truth, sets = self._truth, np.arange(len(numbers))
        true = np.tile(truth.coefficients, (len(numbers), 1, 1))
        problem = self._problem.simulate(true, truth.dispersion, streams(self._settings.seed, 0, numbers))
        shrunken = self._settings.shrunken
        choice = self._method.choose(self.budget.fit_cache(problem, [self._method], shrunken=shrunken))
        beta, ranks = own_coefficients(self._method, choice, shrunken), choice.masks @ problem.space.widths
        if beta is None:
            fits = problem.fit(choice.masks, sets)
            beta, ranks = problem.finite_coefficients(fits), fits.rank
        products = (np.nan_to_num(beta) - truth.coefficients) * truth.scores(problem)
        # An estimate that can be infinite has no covariance, so it counts as in a fixed model.
        products[:, list(truth.may_diverge)] = 1
        return np.column_stack([products.sum(axis=1), ranks])
