"""`stability`: a method's choices on resampled data, and the estimates bagged over them (Breiman 1996)."""

from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy import special

from modelsel import options
from modelsel.arrays import Flags, Floats
from modelsel.averaging import averaged_result
from modelsel.averaging.inference import Inference
from modelsel.averaging.search.mixture import Mixture
from modelsel.averaging.stability_imputed import ImputedResamples
from modelsel.averaging.stability_quadratic import QuadraticResamples
from modelsel.averaging.stability_result import Stability
from modelsel.display.document import counted
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import DataError
from modelsel.models.adjusted import adjust
from modelsel.models.coordinates import coordinates
from modelsel.models.folding import FOLDS, SAMPLINGS
from modelsel.models.problem import Fits, Problem
from modelsel.models.regression import ModelOptions, build_regression
from modelsel.selection import wording
from modelsel.selection.defaults import copies_mislead, weighted_for
from modelsel.selection.failures import failed_models
from modelsel.selection.fit_cache import FitCache, Method, own_coefficients
from modelsel.selection.search.screened import suits_screening
from modelsel.selection.search.subsets import SLICE
from modelsel.selection.select import Settings, apply_method, ready_method
from modelsel.simulation.chains import distinct
from modelsel.simulation.loss import GivenLoss
from modelsel.simulation.replicates import streams
from modelsel.threads import chunks, thread_pool

MOST_RESAMPLES = 100_000

_WILD = 3  # times a rare chi-squared, which leaves room for unequal variances


@recorded
def stability(
    formula: str,
    data: Any,
    *,
    method: Any = None,
    loss: GivenLoss | None = None,
    sampling: str = "bootstrap",
    replicates: int = 500,
    interval: str = "full",
    level: float = 0.95,
    top: int = 10,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Stability:
    """Run a method afresh on resamples of the observations.

    A term that is chosen in most resamples does not depend on a few rows. The mean of the resamples' estimates is the
    bagged estimate (Breiman 1996).

    Parameters
    ----------
    method : str or float, optional
        The method that chooses the terms: any that `select` takes, with the same default.
    sampling : {"bootstrap", "half"}
        "bootstrap" draws n observations with replacement, and "half" draws half of them without.
    replicates : int
        The number of resamples.
    interval : {"full", "usual", "union"}
        "full" is the interval of the estimate that is adjusted for all the other terms. "usual" takes percentiles of
        the resamples' estimates, and "union" spans both.
    level : float
        The level of the intervals, such as 0.95 for 95%.
    top : int
        How many models the table shows.

    Returns
    -------
    Stability
        How often each term is chosen in `inclusion`, and each model in `table`; the bagged `coefficients`.

    Examples
    --------
    >>> import modelsel as ms
    >>> stable = ms.stability("type ~ .", ms.example("pima"), method="bic", replicates=50)
    >>> float(stable.inclusion["glu"])
    1.0
    """
    settings = Settings(top=top, effort=effort, seed=seed, loss=loss)
    interval, level = averaged_result.check_interval(interval, level)
    sampling = options.choice("sampling", sampling, SAMPLINGS)
    replicates = options.whole("replicates", replicates, 2, MOST_RESAMPLES)
    with thread_pool(workers) as pool, Progress("Resampling") as progress:
        regression = weighted_for(build_regression(formula, data, seed=settings.seed, **model), method)
        averaged_result.check_size(regression)
        averaged_result.check_groups(regression, sampling)
        problem, rule = regression.problem, ready_method(regression, method, settings, pool)
        selection, outcomes = apply_method(regression, rule, settings, pool), list[_Outcome]()
        adjustment = adjust(problem)
        once = method is None and copies_mislead(regression)
        scheme = _Scheme(sampling, whole_rows=problem.units < problem.n and not adjustment.doubtful, once=once)
        imputed, quadratic = ImputedResamples.of(regression), None if once else QuadraticResamples.of(problem, rule)

        def run(numbers: range) -> list[_Outcome]:
            randoms = streams(settings.seed, 0, numbers)
            if quadratic:
                chosen = quadratic.choose(
                    quadratic.draw(randoms), 0.5 if sampling == "half" else 1, rule, settings.effort
                )
                return [_Outcome(mask, beta, 0.0, False) for mask, beta in zip(*chosen, strict=True)]
            return [_choose(problem, imputed, rule, scheme, settings, random) for random in randoms]

        at_once = 50 if quadratic else min(SLICE / (100 * problem.fit_work(problem.parameters)), 20)
        for part in pool.map(run, chunks(0, replicates, at_once)):
            outcomes += part
            progress.reach(len(outcomes) / replicates)
        masks, beta, dispersion, failed, incomplete = map(np.array, zip(*outcomes, strict=True))
        if failed.all():
            raise DataError(f"The method {rule.name!r} fails on every resample.")
        if quadratic:
            wild = np.zeros(replicates, bool)
        elif rule.refits:
            beta, wild = _without_extrapolations(problem, masks, beta)
        else:  # A penalty keeps estimates tame, and their dispersion is that on the data themselves.
            wild = np.zeros(replicates, bool)
            dispersion[:] = np.nan_to_num(selection.dispersion) / regression.scale**2
        if len(problem.completed) > 1:
            dispersion[:] = adjustment.noise
        mixture = Mixture(np.full(replicates, 1 / replicates), beta, (), dispersion)
        moments = mixture.moments(mixture.weights)
        inference = Inference(coordinates(regression), mixture, *moments, adjustment, "resamples", interval, level)
        coefficients = inference.coefficients()

    models, counts, _ = distinct(masks)
    frequencies = pd.DataFrame({"terms": regression.all_names(models), "frequency": counts / replicates})
    share, notes = masks.mean(axis=0), averaged_result.estimability_notes(inference, coefficients)
    if quadratic:
        notes.append("The table is so long that each resample's likelihood is taken from its normal approximation.")
    elif imputed:
        notes.append(f"Each resample was imputed afresh, {imputed.imputations} times.")
    elif len(problem.completed) > 1:
        notes.append(
            "The resamples take the same rows of each completed table, and are not imputed afresh. So a term with "
            "many gaps seems steadier than it is."
        )
    if failed.any():
        notes.append(f"The method failed, and so chose nothing, on {counted(failed.sum(), 'resample')}.")
    if incomplete.any():
        notes.append(
            f"On {counted(incomplete.sum(), 'resample')} a model's fit did not converge, so it was not chosen."
        )
    if wild.any():
        notes.append(
            f"On {counted(wild.sum(), 'resample')} the fit was far off at rows that were left out, so the model "
            "chosen there was fitted to all the rows."
        )
    return Stability(
        **averaged_result.shared_fields(regression, rule, inference, coefficients),
        inclusion=regression.by_name(share, "inclusion"),
        inclusion_se=regression.by_name(np.sqrt(share * (1 - share) / replicates), "inclusion_se"),
        interval=interval,
        table=frequencies.sort_values("frequency", ascending=False, kind="stable", ignore_index=True).head(
            settings.top
        ),
        notes=(*selection.notes, *notes),
        method=rule.name,
        sampling=sampling,
        replicates=replicates,
        seed=settings.seed,
        selection=selection,
        repeated=float(sum(row.frequency for row in frequencies.itertuples() if row.terms == selection.terms)),
        failures=int(failed.sum()),
        _components=selection._components,
        _setting=wording.setting(regression),
    )


class _Outcome(NamedTuple):
    mask: Flags
    beta: Floats
    dispersion: float
    failed: bool
    incomplete: bool = False  # whether some models could not be fitted


class _Scheme(NamedTuple):
    """How to resample.

    Attributes
    ----------
    whole_rows : whether a row's trials stay together, as they must to show overdispersion.
    once : whether the copies of an observation count once while terms are chosen. Among many candidates some would
        fit the copies by chance, and seem far better than they are.
    """

    sampling: str
    whole_rows: bool
    once: bool


def _choose(
    rows: Problem,
    imputed: ImputedResamples | None,
    method: Method,
    scheme: _Scheme,
    settings: Settings,
    random: np.random.Generator,
) -> _Outcome:
    if imputed:
        problem, judged, sources = imputed.draw(scheme.sampling, scheme.once and not method.resolution, random)
    else:
        problem, without_copies = rows.resample(scheme.sampling, random, whole_rows=scheme.whole_rows)
        judged, sources = without_copies if scheme.once else problem, np.arange(len(problem.counts))
    if method.resolution:
        # The copies of one observation share a fold, or they would predict each other.
        single = rows.n == len(rows.counts) and len(problem.counts) >= 3 and rows.clusters is None
        folds: Any = random.permutation(sources.max() + 1)[sources] % FOLDS if single else FOLDS
        judged = problem.with_folds(method.resolution, folds, int(random.integers(2**62)))
    search = "auto" if method.resolution or imputed else "branch-and-bound"
    budget = SLICE * settings.effort * len(judged.completed)
    choice = method.choose(FitCache(judged, [method], search, budget, quick=suits_screening(judged)))
    if (own := own_coefficients(method, choice)) is not None:
        return _Outcome(choice.masks[0], own[0], np.nan, bool(np.any(choice.failed)))
    fits = problem.fit(choice.masks)
    if fits.rank[0] < choice.masks[0] @ problem.space.widths:
        problem = rows if imputed else problem.with_traces(rows)
        fits = problem.fit(choice.masks)
    if len(problem.failed_masks) and fits.failed[0]:
        smallest = rows.space.smallest(1)
        return _Outcome(smallest[0], np.nan_to_num(rows.finite_coefficients(rows.fit(smallest))[0]), 0.0, True)
    dispersion = fits.alpha[0] * problem.dispersions
    if problem.scaled:
        dispersion = np.nan_to_num(problem.pearson_scale(fits)[0], nan=1.0)
    beta = np.nan_to_num(problem.finite_coefficients(fits)[0])
    return _Outcome(choice.masks[0], beta, dispersion, bool(np.any(choice.failed)), bool(len(failed_models(judged))))


def _without_extrapolations(problem: Problem, masks: Flags, beta: Floats) -> tuple[Floats, Flags]:
    """The resamples' estimates, with the whole data's for the same model in place of wild ones, and which those are.

    A resample that lacks a row of high leverage can predict anything there, and would swamp all the others. The
    distance of its estimates from the whole data's should be about chi-squared, and is then many times larger.
    """
    beta, wild = beta.copy(), np.zeros(len(beta), bool)
    effects = problem.design_effects(0)
    design_effect = effects.of_parameters(problem.space.owners).max(initial=1) if effects else 1.0
    models, places = np.unique(masks, axis=0, return_inverse=True)
    fits = problem.fit(models)
    estimates = np.nan_to_num(problem.finite_coefficients(fits, np.zeros(len(models), np.int64)))
    for place, mask in enumerate(models):
        fitted, own = Fits._make(part[place : place + 1] for part in fits), np.flatnonzero(places == place)
        whole, columns = estimates[[place]], mask[problem.space.owners]
        information = problem.information(0, whole[0], np.flatnonzero(columns), fitted.alpha[0])
        variance = 1.0 if problem.dispersions and not problem.scaled else problem.pearson_scale(fitted)[0]
        variance = np.fmax(variance, 1e-20 if problem.scaled else 1.0) * design_effect
        gaps = (beta[own] - whole)[:, columns]
        wild[own] = np.vecdot(gaps @ information, gaps) > _WILD * variance * special.chdtri(fitted.rank[0], 0.001)
        beta[own[wild[own]]] = whole
    return beta, wild
