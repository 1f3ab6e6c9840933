"""`focus`: the model, and the mixtures of models, that best estimate one target (Wit et al. 2012)."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from modelsel import options
from modelsel.display.origin import recorded
from modelsel.errors import OptionError
from modelsel.focused.candidates import every_model, promising_models
from modelsel.focused.estimators import MOST_REFITS, weigh
from modelsel.focused.penalties import PENALTIES, UNPENALISED, Penalty, make_penalty
from modelsel.focused.problem import build_focus_problem
from modelsel.focused.result import Focus
from modelsel.focused.summary import Found, summarise
from modelsel.focused.targets import Request
from modelsel.models.problem import Problem
from modelsel.models.regression import ModelOptions
from modelsel.selection.search.searches import BUDGET
from modelsel.selection.select import Settings
from modelsel.shared_options import EFFORT, SEED
from modelsel.threads import thread_pool

_SHOWN, _KEPT = 10, 256


@recorded
def focus(
    formula: str,
    data: Any,
    *,
    target: Any,
    rows: str = "each",
    outcome: object = None,
    penalty: str | None = None,
    strength: float | Sequence[float] | None = None,
    search: str = "auto",
    level: float = 0.95,
    top: int | None = None,
    dispersion: float | None = None,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Focus:
    """Rank the models by the estimated mean squared error of one target.

    This is the focused information criterion (Claeskens and Hjort 2008). The best model for one coefficient or
    prediction need not be the best overall. The result also has two mixtures of the models (Wit et al. 2012).

    Parameters
    ----------
    target : str, list of str, table or function
        The name of a coefficient, or several; rows at which to predict, as a frame, a dict, a
        Series or a file; or a function that takes the coefficients as a dict by name and gives one number.
    rows : {"each", "mean"}
        With several rows, minimise the average of their mean squared errors, or that of their mean prediction.
    outcome : optional
        Of a response with three or more levels, the one whose probability is predicted. By default all of them are.
    penalty : {"ridge", "lasso"}, optional
        Also rank penalised fits, so that the target chooses the strength with the terms. The lasso is smoothed.
    strength : float or list of float, optional
        The strengths to try; by default several, from none to severe.
    search : {"auto", "exhaustive"}
        Where there are too many models to rank each one, "auto" searches and "exhaustive" refuses. Where the columns
        number half the rows or more and there is no penalty, "auto" first screens the terms.
    level : float
        The level of the intervals, such as 0.95 for 95%.
    top : int, optional
        How many models to refit and show. By default 10 are shown, of a table of up to 256.
    dispersion : float, optional
        The Gaussian variance, or the factor by which another family's variance is multiplied. By default the full
        model's estimate if Gaussian or Gamma, ĉ if counts are clearly overdispersed, and otherwise 1.

    Returns
    -------
    Focus
        The best model's `terms` and `estimate`, the mixtures `smoothed` and `composite`, an interval from `lower` to
        `upper`, and the ranking in `table`.

    Examples
    --------
    >>> import modelsel as ms
    >>> found = ms.focus("low ~ .", ms.example("birthwt"), target="smoke", keep=["smoke"])
    >>> 0 < found.lower < found.estimate < found.upper
    True
    """
    settings = Settings(top=_SHOWN if top is None else top, effort=effort, dispersion=dispersion, seed=seed)
    search = options.choice("search", search, ("auto", "exhaustive"))
    level = options.level(level)
    penalty, strengths = _check_penalty(penalty, strength)
    with thread_pool(workers) as pool:
        request, screening = Request(target, rows, outcome), search == "auto" and not penalty
        focus_problem = build_focus_problem(
            formula, data, request, settings.dispersion, screening, model, settings.seed
        )
        problem, focus_gradient = focus_problem.regression.problem, focus_problem.focus_gradient
        smooth: Penalty = UNPENALISED
        if penalty:
            smooth = make_penalty(penalty, strengths, focus_problem.column_information, focus_gradient.wide.noise[0])
        masks = None
        if not focus_problem.screened:
            masks = every_model(problem, smooth, focus_gradient.gradient.shape[2], settings.effort)
        exact = masks is not None
        if masks is None:
            if search == "exhaustive":
                raise OptionError("There are too many models to rank each one. Use search='auto', max_terms or effort.")
            masks = promising_models(
                problem, focus_gradient, smooth, settings.effort, settings.seed, focus_problem.screened
            )
        kept = _affordable(problem) if top is None else settings.top
        found = Found(
            masks, exact, smooth, *weigh(focus_gradient, problem.space, masks, smooth, kept + MOST_REFITS, pool)
        )
        return summarise(focus_problem, found, level, kept, settings.top)


def _check_penalty(penalty: str | None, strength: Any) -> tuple[str | None, tuple[float, ...]]:
    strengths = tuple(sorted({options.number("strength", value, 0, 1e12) for value in options.several(strength)}))
    if penalty is None and strengths:
        raise OptionError("strength applies with penalty='ridge' or penalty='lasso'.")
    return None if penalty is None else options.choice("penalty", penalty, PENALTIES), strengths


def _affordable(problem: Problem) -> int:
    """How many models to keep for the table, given that each is refitted."""
    return int(np.clip(BUDGET / 50 / problem.fit_work(min(problem.parameters, problem.x.shape[2])), _SHOWN, _KEPT))
