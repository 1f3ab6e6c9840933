"""`select`: apply one method to a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.display.document import counted
from modelsel.display.progress import Progress
from modelsel.errors import DataError, OptionError, listing
from modelsel.kernels.board import EMPTY
from modelsel.kernels.compiling import Flags
from modelsel.models.diagnosis import aliasing_notes, separating_terms
from modelsel.models.estimates import estimate
from modelsel.models.fits import Fits, fit
from modelsel.models.problem import FOLDS
from modelsel.models.regression import Regression, build_regression
from modelsel.selection.leaders import penalties
from modelsel.selection.methods import Choice, Method, Trial, find_method
from modelsel.selection.result import Selection
from modelsel.selection.searches import BUDGET, SEARCHES
from modelsel.threads import Pool, thread_pool

MOST_MODELS_SHOWN = 10_000


def select(
    formula: str,
    data: Any,
    *,
    method: str | None = None,
    family: str = "auto",
    event: object = None,
    keep: str | Sequence[str] = (),
    max_terms: int | None = None,
    search: str = "auto",
    top: int = 10,
    effort: float = 1.0,
    folds: int | Sequence[Any] = FOLDS,
    shrunken: bool = False,
    seed: int = 0,
    workers: int | None = None,
) -> Selection:
    """Choose the terms of a regression by one method.

    Parameters
    ----------
    formula : str
        The widest model, such as ``"y ~ a * b + log(x)"`` or ``"y ~ ."``.
    data : pandas or polars frame, or path
    method : str, optional
        "aic", "aicc", "bic", "bicc", "ebic", "lasso", "lasso-1se", "adaptive-lasso", "stepwise", "wald" or
        "none". The default is "bic", or "ebic" with more columns than rows.
    family : {"auto", "gaussian", "binomial"}
    event : optional
        The value of a two-valued response whose probability is modelled.
    keep : str or list of str
        Terms that are in every model.
    max_terms : int, optional
        The most terms in a model, forced ones included.
    search : {"auto", "exhaustive", "branch-and-bound", "forward", "backward", "both"}
        How to look for a criterion's minimum.
    top : int
        How many models the table shows.
    effort : float
        Multiplies the budget of work after which a search gives up its proof.
    folds : int or sequence
        For a lasso, the number of folds, or each row's fold.
    shrunken : bool
        For a lasso, give its own estimates in place of the refitted ones.
    seed : int
        Fixes the folds.
    workers : int, optional
        Threads; by default one for each core. The result does not depend on it.
    """
    chosen = None if method is None else find_method(method)
    with thread_pool(workers) as pool:
        regression = build_regression(
            formula, data, family=family, event=event, keep=keep, max_terms=max_terms, seed=seed, folds=folds
        )
        default = find_method("ebic" if regression.problem.wide else "bic")
        return apply_method(
            regression, chosen or default, pool, search=search, top=top, effort=effort, shrunken=shrunken
        )


def apply_method(
    regression: Regression,
    method: Method,
    pool: Pool,
    *,
    search: str = "auto",
    top: int = 10,
    effort: float = 1.0,
    shrunken: bool = False,
) -> Selection:
    """Run a method on the user's data, and describe what it chose."""
    problem, searcher = regression.problem, options.lookup("search", search, SEARCHES)
    if searcher is not SEARCHES["auto"] and not method.criterion:
        raise OptionError(f"search applies to a criterion such as 'bic', and not to the method {method.name!r}.")
    budget, top = (
        BUDGET * options.number("effort", effort, 1e-6, 1e6),
        options.whole("top", top, 1, MOST_MODELS_SHOWN),
    )
    with Progress("Searching, at most until the budget is spent") as progress:
        trial = Trial(problem, [method], searcher, budget, top, pool, progress)
        choice = method.choose(trial)
    if np.any(choice.failed):
        raise DataError(f"The method {method.name!r} fails on these {counted(problem.n, 'row')}: {method.failure}.")
    if shrunken and choice.path is None:
        raise OptionError(f"shrunken applies to a lasso, and not to the method {method.name!r}.")

    masks = (
        trial.leaders.board.masks[0, 0, trial.leaders.board.ranks[0, 0] != EMPTY] if method.criterion else choice.masks
    )
    fits = fit(problem.batch, problem.space, masks)
    table, path = _model_table(regression, trial, masks, fits), _path_table(regression, choice)
    own = None
    if choice.path and choice.steps is not None and path is not None:
        table.loc[0, "score"] = path["loss"][choice.steps[0]]
        own = choice.path.coefficients[0, choice.steps[0]] if shrunken else None
    estimates = estimate(regression, masks[0], own)
    separation = _separation(regression, trial, masks, fits)
    exact = not np.any(choice.unproved)
    return Selection(
        formula=regression.design.formula,
        family=problem.family.name,
        event=regression.response.event,
        method=method.name,
        terms=regression.names(masks[0]),
        forced=regression.names(problem.space.smallest(1)[0]),
        n=problem.n,
        dropped=regression.design.dropped,
        k=int(table["k"][0]),
        loglik=float(table["loglik"][0]),
        score=float(table["score"][0]),
        exact=exact,
        table=table,
        coefficients=estimates.coefficients,
        estimator="lasso" if shrunken else "Firth" if estimates.separated else "maximum likelihood",
        path=path,
        separation=separation,
        notes=(*regression.notes, *aliasing_notes(regression), *_notes(separation, exact, search)),
        _setting=describe(regression),
        _verdict=_verdict(regression, method, masks[0]),
        _predictor=estimates.predictor,
    )


def describe(regression: Regression) -> str:
    """One line on the model, the data and the candidates."""
    problem, response, name = regression.problem, regression.response, regression.design.response_name
    title = problem.family.title[0].upper() + problem.family.title[1:]
    rows = counted(problem.n, "row")
    if response.event is not None:
        name, rows = f"{name} = {response.event}", f"{rows}, {counted(int(response.values.sum()), 'event')}"
    forced = regression.names(problem.space.smallest(1)[0])
    kept = f"; always in: {listing(forced)}" if forced else ""
    return f"{title} of {name}: {rows}, {counted(len(regression.candidates), 'candidate term')}{kept}."


def _verdict(regression: Regression, method: Method, mask: Flags) -> str:
    subject = method.title[0].upper() + method.title[1:]
    chosen = " + ".join(regression.names(mask)) or "1"
    ending = "" if mask[1:].any() else ", with none of the candidates"
    return f"{subject} chooses {regression.design.response_name} ~ {chosen}{ending}"


def _model_table(regression: Regression, trial: Trial, masks: Flags, fits: Fits) -> pd.DataFrame:
    loglik, missing = regression.loglik(fits.misfit), np.full(len(masks), np.nan)
    score = weight = missing
    if trial.criteria:
        board = trial.leaders.board
        score = -2 * loglik + penalties(regression.problem, trial.criteria)[0, fits.rank]
        if trial.leaders.totalled[0]:
            weight = np.exp(-board.scores[0, 0, : len(masks)] / 2 - board.totals[0, 0])
    return pd.DataFrame(
        {
            "terms": [regression.names(mask) for mask in masks],
            "k": fits.rank + regression.problem.family.dispersions,
            "loglik": loglik,
            "score": score,
            "delta": np.maximum(score - score[0], 0),
            "weight": weight,
        }
    )


def _path_table(regression: Regression, choice: Choice) -> pd.DataFrame | None:
    if choice.path is None:
        return None
    path, steps = choice.path, choice.path.strengths[0] > 0
    return pd.DataFrame(
        {
            "penalty": path.strengths[0, steps] * regression.scale,
            "size": np.count_nonzero(
                regression.problem.space.by_term(path.coefficients[0, steps] ** 2)[:, 1:] > 1e-24, axis=1
            ),
            "loss": path.loss[0, steps] * regression.scale**2,
            "loss_se": path.loss_se[0, steps] * regression.scale**2,
        }
    )


def _separation(regression: Regression, trial: Trial, masks: Flags, fits: Fits) -> tuple[str, ...]:
    """The terms that separate the data in the best model where any do, or else in the full one."""
    if fits.separated.any():
        return tuple(separating_terms(regression, masks[fits.separated.argmax()]))
    if not regression.problem.family.gaussian and trial.full and trial.full.separated[0]:
        return tuple(separating_terms(regression, np.ones_like(masks[0])))
    return ()


def _notes(separation: Sequence[str], exact: bool, search: str) -> list[str]:
    notes = []
    if separation:
        notes.append(
            f"Separation by {listing(separation)}: some outcomes are predicted perfectly. "
            "A model in which that happens is scored by the supremum of its likelihood."
        )
    if not exact:
        cause = (
            f"A {search!r} search takes one step at a time"
            if search in ("forward", "backward", "both")
            else "The space is too large to search within the budget, which effort multiplies"
        )
        notes.append(f"{cause}: this is the best model found, and it is not proved to be the best.")
    return notes
