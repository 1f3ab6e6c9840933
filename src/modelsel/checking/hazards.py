"""Whether hazards are proportional, by the score test of R's `cox.zph` (Grambsch and Therneau 1994).

Each term's coefficients may change in proportion to g, which is one less the Kaplan-Meier curve just before each event.
"""

import numpy as np
from scipy import special

from modelsel.arrays import Floats
from modelsel.checking.check import LEAST_SHARE, LEVEL, Check, binned
from modelsel.checking.fitted import Fitted
from modelsel.checking.risk_sums import RiskSums
from modelsel.checking.score_tests import ScoreTest, bonferroni, inverse_root, score_test
from modelsel.display.document import in_words

_FEWEST_EVENTS = 10
_MOST_STRATA = 6


def proportional_hazards(fitted: Fitted) -> Check | None:
    sums = fitted.risk_sums
    if sums is None or len(sums.ended) < _FEWEST_EVENTS or not (tests := term_tests(fitted, sums)):
        return None
    p_values = bonferroni(tests)
    ranked = sorted(tests, key=lambda name: tests[name].p_value)
    failed = [name for name in ranked if p_values[name] < LEVEL and tests[name].excess > LEAST_SHARE * len(sums.ended)]

    shown, times = (failed or ranked)[0], sums.outcome.values[sums.ended]
    block = fitted.x[fitted.places[shown]]
    schoenfeld = block[:, sums.ended] - sums.means(block)
    residuals = schoenfeld[np.abs(schoenfeld @ _time_scale(sums)).argmax()]
    departures = binned(f"time, for {shown}", times, residuals, np.full(len(times), residuals.var()))
    if not failed:
        return Check(True, p_values[ranked[0]], "No hazard ratio changes notably with time.", departures)
    finding = (
        f"The hazards are not proportional for {in_words(failed)}: a hazard ratio that changes with time is "
        "shown as its average over the follow-up."
    )
    return Check(False, p_values[ranked[0]], finding, departures, tuple(failed), _mend(shown, block[:, fitted.sample]))


def _mend(term: str, block: Floats) -> str:
    strata = f"Write strata({term}) in place of {term}"
    if len(block) == 1 and len(np.unique(block)) > _MOST_STRATA:
        strata = f"Cut {term} into a few bands for strata()"
    return f"{strata}, or split the follow-up into periods with Surv(start, stop, status) and give each its own effect."


def term_tests(fitted: Fitted, sums: RiskSums) -> dict[str, ScoreTest]:
    """By term, the test that its coefficients stay the same over time."""
    x, g, weights = fitted.x[1:], _time_scale(sums), sums.outcome.weights[sums.ended]
    means, powers = sums.means(x), g ** np.arange(3)[:, None]
    expected = sums.expected(powers)
    plain, mixed, timed = (
        (x * own) @ x.T - (means * (sums.weights * power)) @ means.T
        for own, power in zip(expected, powers, strict=True)
    )
    schoenfeld = x[:, sums.ended] * weights - means * sums.weights
    root = inverse_root(plain, len(g) * weights.mean())
    through = mixed @ root.T @ root
    score, information = schoenfeld @ g - through @ schoenfeld.sum(axis=1), timed - through @ mixed

    parts = None
    if fitted.clusters is not None or np.ptp(weights):  # The information is then not the score's variance.
        parts, fixed = (
            sums.expected(means * power) - x * own for own, power in zip(expected[1::-1], powers[1::-1], strict=True)
        )
        parts[:, sums.ended] += schoenfeld * g
        fixed[:, sums.ended] += schoenfeld
        parts -= through @ fixed
    tests = {}
    for name, places in fitted.places.items():
        own = slice(places.start - 1, places.stop - 1)
        if len(white := inverse_root(information[own, own], len(g) * weights.mean())):
            statistic = float(((white @ score[own]) ** 2).sum())
            tests[name] = ScoreTest(float(special.chdtrc(len(white), statistic)), statistic - len(white))
            if parts is not None:
                tests[name] = score_test(white @ score[own], weights.mean(), white @ parts[own], fitted.clusters)
    return tests


def _time_scale(sums: RiskSums) -> Floats:
    """(events,): g, centred."""
    outcome = sums.outcome
    times, places, events = np.unique(outcome.values[sums.ended], return_inverse=True, return_counts=True)
    entered = len(outcome.values) if outcome.starts is None else np.searchsorted(np.sort(outcome.starts), times)
    at_risk = entered - np.searchsorted(np.sort(outcome.values), times)
    g = 1 - np.append(1, np.cumprod(1 - events / at_risk))[places]
    return g - g.mean()
