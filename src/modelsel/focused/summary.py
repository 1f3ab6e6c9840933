"""From ranked models to the result of `focus`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats, Ints
from modelsel.display.document import counted
from modelsel.focused.estimators import Composite, best_refit, stretched
from modelsel.focused.penalties import Penalty, fit_penalised
from modelsel.focused.problem import FocusProblem
from modelsel.focused.ranking import Ranking
from modelsel.focused.result import Focus
from modelsel.focused.risk import assess, assess_smallest
from modelsel.focused.text import Layout
from modelsel.focused.wide import refit
from modelsel.models.regression import Regression
from modelsel.selection import methods_text, wording
from modelsel.threads import chunks

_ROUNDING = 1e-12  # as a share of the full model's variance
_UNPROVED = (
    "There are too many models to rank each one (see effort), so a local search took over: this is the best model "
    "found, and it is not proved to be the best. The smoothed estimate is over the best found."
)


class Found(NamedTuple):
    """The list of models that was ranked under a penalty, whether it is the whole space, and what came of it."""

    listed: Flags
    exact: bool
    penalty: Penalty
    ranking: Ranking
    composite: Composite


def summarise(focus_problem: FocusProblem, found: Found, level: float, kept: int, shown: int) -> Focus:
    """The result, with `kept` models in its table, of which it prints `shown`."""
    regression, target, ranking = focus_problem.regression, focus_problem.target, found.ranking
    first = _first_place(focus_problem, found)
    places = slice(first, first + kept)
    masks, strengths = found.listed[ranking.models[0, places]], ranking.strengths[0, places]
    errors, one_step = _errors(focus_problem, masks, found.penalty, strengths)
    beta = _refitted(focus_problem, masks, found.penalty, strengths, one_step)
    if focus_problem.focus_gradient.wide.screened[0]:
        errors |= _errors_after_screening(focus_problem, beta, errors["se"])
    table = _candidates(regression, masks, found.penalty, strengths).assign(
        estimate=[target.link.mean(focus_problem.values(own))[target.headline].mean() for own in beta],
        **errors,
        weight=ranking.weights[0, places] if found.exact else np.nan,
    )
    notes = [*focus_problem.notes]
    if not found.exact and not focus_problem.screened:
        notes.append(_UNPROVED)
    if first:
        notes.append(f"The table leaves out {counted(first, 'model')} of lower FIC, whose refits are further off.")
    estimates = _estimates(focus_problem, level, beta[0], ranking.smoothed[0], found.composite.shift[0])
    means, single = estimates.iloc[target.headline].mean(skipna=False), len(estimates) == 1
    debiased = bool(focus_problem.focus_gradient.wide.screened[0])
    has_intercept = any(name.startswith("Intercept") for name in focus_problem.parameters.names)
    return Focus(
        formula=regression.design.formula,
        family=regression.problem.description.name,
        event=regression.response.event,
        n=int(regression.problem.nobs[0]),
        target=target.title,
        terms=table["terms"][0],
        penalty=found.penalty.name,
        strength=float(strengths[0]),
        estimate=float(means["estimate"]),
        smoothed=float(means["smoothed"]),
        composite=float(means["composite"]),
        full=float(means["full"]),
        full_se=float(np.sqrt(focus_problem.full_variance)),
        lower=float(means["lower"]) if single else np.nan,
        upper=float(means["upper"]) if single else np.nan,
        level=level,
        estimates=estimates,
        table=table,
        composition=_composition(regression, found),
        models=len(found.listed) if found.exact else regression.problem.space.count(),
        exact=found.exact,
        notes=(*notes, *_cautions(focus_problem, table, beta[0], one_step[0])),
        _account=methods_text.of_regression(regression),
        _setting=wording.setting(regression),
        _layout=Layout(target.ratio, shown, debiased, target.outputs, has_intercept),
    )


def _first_place(focus_problem: FocusProblem, found: Found) -> int:
    """The place in the ranking of the model that `best_refit` takes."""

    def shifts(_: Ints, count: int) -> tuple[Floats, Floats]:
        masks, strengths = found.listed[found.ranking.models[0, :count]], found.ranking.strengths[0, :count]
        one_step = _errors(focus_problem, masks, found.penalty, strengths)[1]
        expected, real = _shifts(
            focus_problem, one_step, _refitted(focus_problem, masks, found.penalty, strengths, one_step)
        )
        return expected[None], real[None]

    return int(best_refit(found.ranking.losses, focus_problem.focus_gradient.variance, shifts)[0])


def _shifts(focus_problem: FocusProblem, one_step: Floats, refitted: Floats) -> tuple[Floats, Floats]:
    """(models, quantities): the shifts that FIC expects and those of the refits, scaled as the focus gradient is."""
    wide, scales = (
        focus_problem.focus_gradient.wide.beta[0],
        focus_problem.slopes / np.sqrt(len(focus_problem.gradient)),
    )
    real = np.array([focus_problem.values(beta) for beta in refitted]) - focus_problem.values(wide)
    return scales * ((one_step - wide) @ focus_problem.gradient.T), scales * real


def _errors_after_screening(focus_problem: FocusProblem, beta: Floats, se: Floats) -> dict[str, Floats]:
    """Each refit's bias and rmse, if the truth lies one standard error to either side of the debiased estimate."""
    mean, adjusted = focus_problem.target.link.mean, focus_problem.adjusted
    estimates = mean(np.array([focus_problem.values(own) for own in beta]))
    gaps = estimates[:, None] - mean(adjusted.values + np.outer([-1, 1], adjusted.se))
    rmse = np.maximum(np.sqrt(np.mean(gaps**2, axis=(1, 2))), se)
    sign = np.copysign(1, gaps.sum(axis=(1, 2))) if len(adjusted.se) == 1 else 1
    return {"bias": sign * np.sqrt(rmse**2 - se**2), "rmse": rmse}


def _candidates(regression: Regression, masks: Flags, penalty: Penalty, strengths: Floats) -> pd.DataFrame:
    frame = pd.DataFrame({"terms": regression.all_names(masks)})
    return frame.assign(strength=strengths) if penalty.name else frame


def _errors(
    focus_problem: FocusProblem, masks: Flags, penalty: Penalty, strengths: Floats
) -> tuple[dict[str, Floats], Floats]:
    """The table's bias, se, rmse and fic; and the coefficients (models, columns) one step from the wide fit."""
    focus_gradient, (_, columns, targets) = focus_problem.focus_gradient, focus_problem.focus_gradient.gradient.shape
    values, beta = np.empty((3, len(masks))), np.zeros((len(masks), columns))
    for span in chunks(0, len(masks), 10**6 / (columns * (columns + targets))):
        risks = assess(focus_gradient, masks[None, span], penalty, strengths[None, span])
        sign = np.copysign(1, risks.shift[0, :, 0]) if len(focus_problem.gradient) == 1 else 1
        squared_bias = np.maximum(risks.squared_bias[0], 0)
        values[:, span] = sign * squared_bias, risks.variance[0], risks.loss[0]
        beta[np.array(span)[:, None], risks.columns[0]] = risks.beta[0]
    # The order is the ranking's, and rounding must not make equal models seem to break it.
    values[2] = np.maximum.accumulate(values[2]) - 2 * assess_smallest(focus_gradient, masks.shape[1]).covariance[0, 0]
    signed_square, variance, excess = np.where(np.abs(values) > _ROUNDING * focus_gradient.variance[0], values, 0)
    bias, se = np.sign(signed_square) * np.sqrt(np.abs(signed_square)), np.sqrt(variance)
    return {
        "bias": bias,
        "se": se,
        "rmse": np.hypot(bias, se),
        "fic": focus_problem.regression.problem.nobs[0] * excess,
    }, beta


def _refitted(
    focus_problem: FocusProblem, masks: Flags, penalty: Penalty, strengths: Floats, one_step: Floats
) -> Floats:
    """Each model's own estimates. A penalised fit that diverges stays one step from the wide fit, which is Firth's."""
    problem, beta, plain = focus_problem.regression.problem, one_step.copy(), strengths == 0
    if plain.any():
        beta[plain] = refit(problem, masks[plain], np.zeros(plain.sum(), np.int64))[1]
    alpha = focus_problem.focus_gradient.wide.alpha[0]
    for mask in np.unique(masks[~plain], axis=0):
        own = ~plain & (masks == mask).all(axis=1)
        beta[own] = fit_penalised(problem, mask, penalty, strengths[own], one_step[own], alpha)
    return beta


def _estimates(focus_problem: FocusProblem, level: float, chosen: Floats, *shifts: Floats) -> pd.DataFrame:
    """Each quantity by each estimator. Shifts and intervals are laid out on the link's scale, so they stay in range."""
    gradient, target, adjusted = focus_problem.gradient, focus_problem.target, focus_problem.adjusted
    moves = gradient @ np.linalg.lstsq(focus_problem.focus_gradient.gradient[0].T, np.transpose(shifts), rcond=1e-12)[0]
    mixtures = target.coherent(focus_problem.values(focus_problem.focus_gradient.wide.beta[0]) + moves.T)
    values = np.vstack([focus_problem.values(chosen), mixtures, adjusted.values])
    lower, upper = adjusted.limits(level)
    columns = target.link.mean(np.vstack([values, *stretched(lower, upper, values)])).T
    return pd.DataFrame(columns, target.labels, ["estimate", "smoothed", "composite", "full", "lower", "upper"])


def _composition(regression: Regression, found: Found) -> pd.DataFrame:
    masks, strengths, weights, _ = (field[0] for field in found.composite)
    frame = _candidates(regression, masks, found.penalty, strengths).assign(weight=weights)
    return frame[weights > 0].sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def _cautions(focus_problem: FocusProblem, table: pd.DataFrame, refitted: Floats, one_step: Floats) -> list[str]:
    """About the best model."""
    if np.isnan(table["estimate"][0]):
        return ["The target is undefined in the best model, where an absent term is zero. Force its terms with keep."]
    if table["se"][0] == 0:
        return ["The best model leaves out the terms that the target is about. To estimate them, use keep."]
    expected, real = _shifts(focus_problem, one_step[None], refitted[None])
    if np.sum((real - expected) ** 2) <= focus_problem.focus_gradient.variance[0] / 4 or np.sum(real**2) <= np.sum(
        expected**2
    ):
        return []
    return [
        "The best model is too far from the full one for FIC's approximation, which misjudges its estimate by over "
        "half a standard error. Prefer the smoothed or the composite estimate, or keep the strong terms."
    ]
