"""Whether counts vary as much as their model says, and have as many zeros."""

import numpy as np
from scipy import special

from modelsel.arrays import Floats
from modelsel.checking.check import LEVEL, Check, Departures, binned
from modelsel.checking.fitted import Fitted
from modelsel.models.glm.overdispersion import are_indicators, excessive

_FEWEST_ZEROS = 0.02  # a notable excess or lack of them, as a share of the rows
_NOTABLE_ZEROS = 0.05  # the same, as a share of the zeros or of the other rows, whichever are fewer
_COUNTS_DRAWN = 10


def dispersion(fitted: Fitted, quasi_option: str) -> Check | None:
    """`quasi_option` is the verb's own way to allow for overdispersion, and is empty if its method has done so."""
    problem, wider = fitted.problem, fitted.problem.description.with_dispersion
    if problem.may_be_overdispersed:
        own, inflation = fitted.residuals[0].take(fitted.sample), problem.overdispersion()
        statistic, df = problem.pearson_statistic(fitted.fits) or (0.0, 1.0)
        failed, ratio = inflation > 1, inflation if inflation > 1 else statistic / df
        p_value, squares = float(special.chdtrc(df, ratio * df)), own.scores**2 / np.maximum(own.weights, 1e-100)
        departures = binned("linear predictor", fitted.eta[fitted.sample], squares - 1, np.full(len(squares), 2.0))
    elif _can_draw_counts(fitted):
        counts = np.vstack([fitted.y[fitted.sample], fitted.counts_given_groups()])
        squares = (counts - counts.mean(axis=0)) ** 2 / (counts.var(axis=0) + 0.1)
        ratio = float(squares[0].sum() / squares[1:].sum(axis=1).mean())
        p_value = float(special.ndtr(-_standardised(np.log(squares.sum(axis=1) + 1))))
        failed = p_value < LEVEL and excessive(ratio * len(fitted.sample), len(fitted.sample))
        departures = binned(
            "mean count", counts[1:].mean(axis=0), squares[0] - squares[1:].mean(axis=0), squares.var(axis=0)
        )
    else:
        return None
    if not failed:
        return Check(True, p_value, f"The counts vary no more than the model allows (ĉ = {ratio:.2f}).", departures)
    response = fitted.regression.design.response_name
    finding = f"The counts in {response} are overdispersed: they vary more than the model allows (ĉ = {ratio:.2f})."
    families = [f"family={wider!r}"] if wider else []
    if problem.may_be_overdispersed and fitted.regression.design.groupings:
        families.append("a random effect for each row")
    if problem.may_be_overdispersed and not quasi_option:
        mend = "The method allows for the extra variation."
        if families:
            mend += f" To model it, use {' or '.join(families)}."
        return Check(False, p_value, finding, departures, (response,), mend)
    options = [*families, quasi_option] if problem.may_be_overdispersed else families
    mend = f"Use {' or '.join(options)}." if options else "Look for a few extreme counts, or for a missing term."
    return Check(False, p_value, f"{finding} Criteria will choose too many terms.", departures, (response,), mend, True)


def zeros(fitted: Fitted) -> Check | None:
    if not _can_draw_counts(fitted):
        return None
    counts, rows = np.vstack([fitted.y[fitted.sample], fitted.draws]), len(fitted.sample)
    tallies = np.array([(counts == value).sum(axis=1) for value in range(_COUNTS_DRAWN)], float)
    departures = Departures("count", np.arange(float(_COUNTS_DRAWN)), np.array(list(map(_standardised, tallies))))
    observed, expected = tallies[0, 0], tallies[0, 1:].mean()
    response, inflated = fitted.regression.design.response_name, fitted.problem.description.with_zeros
    moments = _fitted_moments(counts)[:, : 1 + fitted.problem.dispersions]
    p_value = float(2 * special.ndtr(-abs(_standardised(tallies[0], moments))))
    finding = f"{response} is zero in {observed / rows:.0%} of the rows, where the model expects {expected / rows:.0%}."
    notable = max(_FEWEST_ZEROS * rows, _NOTABLE_ZEROS * min(expected, rows - expected), 3)
    if p_value >= LEVEL or abs(observed - expected) < notable:
        return Check(True, p_value, finding, departures)
    inflation = fitted.problem.overdispersion()
    if not observed:
        mend = f"If a zero could not have been recorded, model I({response} - 1)."
    elif observed < expected:
        mend = "Model whether the count is above zero, and then the counts above zero, each on its own."
    elif inflation > 1:
        mend = "Use family='negative-binomial', and if zeros are still too many, 'zero-inflated-negative-binomial'."
    elif inflated:
        mend = f"Use family={inflated!r}."
    elif fitted.regression.auxiliary.names:  # Of counts, they are a zero part's.
        mend = "Give the option zero the columns that predict the zeros."
    else:
        mend = "Use a zero-inflated family, and give the option zero the columns that predict the zeros."
    # Where counts are overdispersed, that check has the say on the errors.
    return Check(False, p_value, finding, departures, (response,), mend, bool(observed > expected and inflation == 1))


def _can_draw_counts(fitted: Fitted) -> bool:
    """Whether the model's draws should look like the counts, which they do not if a subject has one event at most."""
    return fitted.kind == "counts" and fitted.simulates and not are_indicators(fitted.y)


def _fitted_moments(counts: Floats) -> Floats:
    """(data sets, 2): statistics of level and of spread. A fit makes its model match those that it estimates."""
    means, variances = counts.mean(axis=0), counts.var(axis=0) + 0.1
    return np.column_stack([counts @ (means / variances), (counts - means) ** 2 @ (1 / variances)])


def _standardised(values: Floats, given: Floats | None = None) -> float:
    """The first value in standard deviations of the simulated others, beside what the statistics `given` explain."""
    centred = values - values[1:].mean()
    if given is not None:
        given = given - given[1:].mean(axis=0)
        centred = centred - given @ np.linalg.lstsq(given[1:], centred[1:])[0]
    return float(centred[0] / max(centred[1:].std(ddof=1), 1 / len(values)))
