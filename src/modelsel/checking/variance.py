"""Whether a continuous response has the spread that its model says, along the predictions and each term.

The sizes of the quantile residuals are regressed on a column's ranks and their squares, or on a factor's levels, as in
Levene's test. That needs no normal errors.
"""

import numpy as np
from scipy import stats

from modelsel.arrays import Floats
from modelsel.checking.check import LEVEL, Check, binned, bins_of
from modelsel.checking.fitted import Fitted
from modelsel.checking.score_tests import Residuals, bonferroni
from modelsel.display.document import in_words

_NOTABLE = 1.3  # a ratio of standard deviations
_LEAST_SHARE = 0.01  # of the variation in the sizes, which keeps a factor's many levels from passing by their noise
_DISTORTING = 1.2  # a robust standard error over the model's own
_PREDICTIONS = "the prediction"
_FEWEST = 5  # rows, for a standard deviation


def variance(fitted: Fitted) -> Check | None:
    if fitted.kind != "continuous" or not fitted.simulates:
        return None
    own = fitted.residuals[0].take(fitted.sample)
    free = fitted.residuals[0].leverages[fitted.sample] < 0.99  # The other rows have no residual to speak of.
    sizes, own = np.abs(fitted.quantile_residuals())[free], own.take(np.flatnonzero(free))
    blocks = {name: own.x[places] for name, places in fitted.places.items()}
    blocks[_PREDICTIONS] = fitted.eta[fitted.sample][free].round(9)[None]
    blocks = {name: block for name, block in blocks.items() if block.size and np.ptp(block, axis=1).any()}
    if not blocks:
        return None
    ones = np.ones(len(sizes))
    spread = Residuals(ones[None], sizes - sizes.mean(), ones, own.clusters)
    tests = {name: spread.test(_trends(block)) for name, block in blocks.items()}
    p_values = bonferroni(tests)
    ranked = sorted(tests, key=lambda name: (p_values[name] >= LEVEL, -tests[name].excess))
    ratios = {name: _ratio(blocks[name], sizes) for name in ranked if p_values[name] < LEVEL}
    failed = [
        name for name, ratio in ratios.items() if ratio > _NOTABLE and tests[name].excess > _LEAST_SHARE * len(sizes)
    ]

    shown, least = (failed or ranked)[0], min(p_values.values())
    axis, along = f"{shown} (in order of spread)", _along(blocks[shown], sizes)
    if shown == _PREDICTIONS:
        axis, along = f"{shown} (standardised)", stats.zscore(along)
    elif len(blocks[shown]) == 1:
        design = fitted.regression.design
        axis, along = shown, design.matrix[fitted.rows, design.start[design.names.index(shown)]][fitted.sample][free]
    departures = binned(axis, along, spread.scores, spread.dispersion * ones)
    if not failed:
        return Check(True, least, "The residuals vary about equally throughout.", departures)
    finding = (
        f"The spread of the residuals changes with {in_words(failed, 4)}: along {shown}, their standard deviation "
        f"differs by a factor of {ratios[shown]:.1f}."
    )
    columns = tuple(name for name in failed if name != _PREDICTIONS) or (fitted.regression.design.response_name,)
    rising = _PREDICTIONS in failed and spread.scores @ stats.rankdata(blocks[_PREDICTIONS][0]) > 0
    robust = fitted.clusters is not None or fitted.has_sampling_weights
    distorts = not robust and _greatest_understatement(own, fitted.places) > _DISTORTING
    return Check(False, least, finding, departures, columns, _mend(fitted, rising), distorts)


def _trends(block: Floats) -> Floats:
    if len(block) > 1:
        return block
    ranks = stats.rankdata(block[0]) / block.shape[1] - 0.5
    return np.array([ranks, ranks**2])


def _along(block: Floats, sizes: Floats) -> Floats:
    """A single column itself, or else the combination of the columns that best follows the residuals' sizes."""
    if len(block) == 1:
        return block[0]
    return (np.linalg.lstsq(block @ block.T, block @ (sizes - sizes.mean()))[0] @ block).round(9)


def _ratio(block: Floats, sizes: Floats) -> float:
    """The greatest mean size of the residuals over the least, among fifths of the rows."""
    bins = bins_of(_along(block, sizes), 5)
    counts = np.bincount(bins)
    means = (np.bincount(bins, sizes) / counts)[counts >= _FEWEST]
    return float(means.max() / max(means.min(), 1e-3 * means.max())) if len(means) else 1.0


def _greatest_understatement(own: Residuals, places: dict[str, slice]) -> float:
    """The largest ratio of a term's sandwich standard errors to those that the model gives."""
    squares = (own.root.T @ own.whitened) ** 2
    robust, plain = squares @ own.scores**2, own.dispersion * squares @ (own.weights * (1 - own.leverages))
    ratios = (robust[at].sum() / max(plain[at].sum(), 1e-300) for at in places.values())
    return float(np.sqrt(max(ratios, default=1.0)))


def _mend(fitted: Fitted, rising: bool) -> str:
    design, problem = fitted.regression.design, fitted.problem
    if not problem.scaled:
        return "Try another family, or a transformed response."
    mend = "Give each row's precision in a column, with the option weights."
    if rising and problem.least_squares and "(" not in design.response_name and design.response.min() > 0:
        mend = f"Model log({design.response_name}), or use family='gamma'."
    return f"{mend} The default intervals of advise and average allow for unequal variances."
