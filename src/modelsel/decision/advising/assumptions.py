"""What `advise` assumed, and what the data can detect, in the user's units."""

import math

import numpy as np

from modelsel.display.document import counted, significant, with_article
from modelsel.models.general.problem import linear_part
from modelsel.models.posterior import Posterior
from modelsel.models.regression import Regression
from modelsel.simulation.own_rows import OwnRows, SampledTruths

_DETECTABLE = 1.959964 + 0.841621  # standard errors that a 5% test detects with 80% power


def smallest_detectable(truths: OwnRows) -> float:
    """The effect size that a test of one term, chosen beforehand, detects."""
    return _DETECTABLE / math.sqrt(truths.null.information)


def assumptions(
    regression: Regression, truths: OwnRows, blind: bool, tuned_on: OwnRows | None, quick: bool
) -> tuple[str, ...]:
    problem = regression.problem.completed[0]
    kept = "your rows and their correlations"
    if problem.uncensored(0) is not None:
        kept += ", the censoring, and about the number of events"
    elif problem.levels:
        kept += ", and each level's share"
    elif blind and not problem.least_squares:
        kept += ", and the mean response"
    if blind:
        source = (
            f"does not look at how {regression.design.response_name} relates to the candidates. It plants "
            f"{_count(truths)} on random terms"
        )
    else:
        source = (
            "draws the true terms and their effects from what your data support, given that there are some: "
            f"mostly {_count(truths)}"
        )
    sentences = [
        f"The simulation keeps {kept}. It {source}, with {_natural(regression, *truths.sizes)} per standard "
        "deviation of the term.",
        f"The smallest effect that these data can detect (a 5% test with 80% power) has "
        f"{_natural(regression, smallest_detectable(truths))} per standard deviation.{_collinearity(regression)}",
    ]
    if len(problem.equations) > 1:
        sentences[0] += " An effect's size is the root of its sum of squares over the equations."
    if truths.null.spread:
        sentences.insert(1, f"Responses are drawn with {truths.null.spread}.")
    if len(regression.problem.completed) > 1:
        sentences.append(
            "The simulation takes one completed table as if it had no gaps, so its rates are too good for a term that "
            "has many. The probabilities and the intervals allow for the gaps."
        )
    if quick:
        sentences.append(
            "On simulated data the best model by a criterion is found by a quick search, which seldom misses it. The "
            "option full_simulation searches as select does."
        )
    if truths.null.condensed:
        sentences.append(f"The simulation {_approximation(truths)}")
    elif tuned_on and tuned_on.null.condensed:
        sentences.append(f"The tuning of calibrated {_approximation(tuned_on)}")
    return tuple(sentences)


def contradiction(
    regression: Regression, planted: OwnRows, supported: SampledTruths, posterior: Posterior
) -> tuple[str, ...]:
    """A sentence if the real data show effects, and their number or most of their sizes are not those planted."""
    counts, sizes = supported.masks.sum(axis=1) - 1, supported.effect_sizes[supported.effect_sizes > 0]
    (fewest, most), (weakest, strongest) = planted.counts, planted.sizes
    # A narrow range is widened, since even effects of just that size would be estimated with error.
    odd_sizes = np.mean((sizes < min(weakest, 0.6 * strongest)) | (sizes > max(strongest, 1.6 * weakest)))
    odd_counts = np.mean((counts < fewest) | (counts > most + len(regression.design.lower)))
    if posterior.some_effect < 0.8 or (odd_sizes < 0.6 and odd_counts < 0.9):
        return ()
    return (
        f"Your data contradict the planted effects: they point to {_count(supported)}, with "
        f"{_natural(regression, *supported.sizes)} per standard deviation. The rates and the ranking may not hold for "
        "them. Advice that is not blind simulates those.",
    )


def _count(truths: OwnRows) -> str:
    fewest, most = truths.counts
    return f"{fewest} to {most} effects" if fewest < most else counted(most, "effect")


def _approximation(truths: OwnRows) -> str:
    return f"is approximate: it {truths.condensation}. The option full_simulation uses every row."


def _natural(regression: Regression, *sizes: float) -> str:
    problem, sizes = regression.problem.completed[0], tuple(dict.fromkeys(sizes))
    description = problem.description

    def span(values: list[float]) -> str:
        return " to ".join(significant(value, 3) for value in values)

    if description.ratio:
        return f"{with_article(description.ratio)} of {span([math.exp(min(size, 700)) for size in sizes])}"
    if not description.gaussian:
        return f"a size of {span(list(sizes))} on the {description.link or 'linear predictor'} scale"
    return f"a size of {span(list(sizes))} residual standard deviations"


def _collinearity(regression: Regression) -> str:
    """How much harder the most collinear term is to detect beside all the others."""
    problem = linear_part(regression.problem)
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
