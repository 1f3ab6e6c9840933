"""What `advise` assumed, and what the data can detect, in the user's units."""

import math

import numpy as np

from modelsel.display.document import significant
from modelsel.models.fits import fit
from modelsel.models.regression import Regression
from modelsel.simulation.planting import Planting

_DETECTABLE = 1.959964 + 0.841621  # standard errors that a 5% test detects with 80% power
_SPREADS = {"binomial": "a correlation of {} between a row's trials", "gamma": "a variance of {}·μ²"}


def smallest_detectable(planting: Planting) -> float:
    """The effect size that a test of one term, chosen beforehand, detects."""
    return _DETECTABLE / math.sqrt(planting.information)


def assumptions(regression: Regression, planting: Planting, tuned_on: Planting | None) -> tuple[str, ...]:
    problem = regression.problem
    fewest, most = planting.counts
    count = f"{fewest} to {most} effects" if fewest < most else f"{most} effect{'s' * (most > 1)}"
    kept = "their correlations" + ", the forced terms" * bool(regression.forced)
    kept += "" if problem.family.gaussian else " and the mean response"
    sentences = [
        f"The simulation keeps your rows, {kept}, and does not look at how {regression.design.response_name} "
        f"relates to the candidates. It plants {count} on random terms, with "
        f"{_natural(regression, *planting.sizes)} per standard deviation of the term.",
        f"The smallest effect that these data can detect (a 5% test with 80% power) has "
        f"{_natural(regression, smallest_detectable(planting))}.{_collinearity(regression)}",
    ]
    if planting.dispersion and not problem.family.gaussian:
        spread = _SPREADS.get(problem.family.name, "a variance of μ + {}·μ²").format(
            significant(planting.dispersion, 3)
        )
        sentences.insert(1, f"Responses are drawn with the dispersion that your data show: {spread}.")
    if planting.ballast:
        sentences.append(f"The simulation {_approximation(planting)}")
    elif tuned_on and tuned_on.ballast:
        sentences.append(f"The tuning of calibrated {_approximation(tuned_on)}")
    return tuple(sentences)


def _approximation(planting: Planting) -> str:
    return f"is approximate: it {planting.condensation}. The option full_simulation uses every row."


def _natural(regression: Regression, *sizes: float) -> str:
    problem, sizes = regression.problem, tuple(dict.fromkeys(sizes))

    def span(values: list[float]) -> str:
        return " to ".join(significant(value, 3) for value in values)

    if problem.family.ratio:
        article = "an" if problem.family.ratio[0] in "aeiou" else "a"
        return f"{article} {problem.family.ratio} of {span([math.exp(min(size, 700)) for size in sizes])}"
    if not problem.family.gaussian:
        return f"a size of {span(list(sizes))} on the {problem.family.link.name} scale"
    baseline = fit(problem.batch, problem.space, problem.space.smallest(1))
    deviation = regression.scale * math.sqrt(baseline.misfit[0] / max(problem.n - baseline.rank[0], 1))
    return (
        f"a size of {span(list(sizes))} residual standard deviations (at most "
        f"{span([size * deviation for size in sizes])} units of {regression.design.response_name})"
    )


def _collinearity(regression: Regression) -> str:
    """How much harder the most collinear term is to detect beside all the others."""
    problem = regression.problem
    columns, widths = problem.batch.factor[0], problem.space.widths
    if problem.wide or np.linalg.matrix_rank(columns, 1e-7 * np.linalg.norm(columns[0])) < len(columns):
        return ""
    inflation = problem.space.by_term(
        (np.linalg.pinv(columns) ** 2).sum(axis=0) * (columns**2).sum(axis=1)
    ) / np.maximum(widths, 1)
    worst = 1 + int(inflation[1:].argmax())
    if inflation[worst] < 4:
        return ""
    return (
        f" Collinearity makes that {significant(math.sqrt(inflation[worst]), 2)} times as large for "
        f"{problem.space.names[worst]} when all the other terms are in the model."
    )
