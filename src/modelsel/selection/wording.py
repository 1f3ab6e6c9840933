"""Sentences about a selection."""

import math
from collections.abc import Sequence

from modelsel.arrays import Flags
from modelsel.display.document import counted, sentence, significant
from modelsel.errors import listing
from modelsel.models.posterior import Posterior
from modelsel.models.problem import Fits, Problem
from modelsel.models.regression import Regression
from modelsel.models.space import Space
from modelsel.selection.fit_cache import Method
from modelsel.selection.penalised.paths import Path


def data_description(regression: Regression) -> str:
    """The family, the response and n."""
    problem, response = regression.problem, regression.response
    size, rows = counted(problem.n, "row"), len(problem.counts)
    counts = problem.counts if response.trials is None else response.trials
    if problem.n != rows:
        size = (
            f"n = {counted(problem.n, 'observation' if response.trials is None else 'trial')} in {counted(rows, 'row')}"
        )
    elif counts.sum() > rows:
        size += f" with {counted(round(counts.sum()), 'trial')}"
    if response.survival.events is not None:
        size += f", {counted(round(problem.events), 'event')}"
    elif problem.categorical and not problem.levels:
        size += f", {counted(round(float(response.values @ counts)), 'event')}"
    if groupings := regression.design.groupings:
        size += f", in {listing(f'{len(own.levels):,} groups of {own.name}' for own in groupings)}"
    return f"{sentence(problem.description.title)} of {regression.outcome}: {size}"


def candidate_terms(regression: Regression) -> str:
    """Their number in words, with that of the curves among them."""
    words = counted(sum(map(len, regression.candidates)), "candidate term")
    curves = sum(term not in regression.forced for term in regression.design.curves)
    return f"{words}, including {counted(curves, 'curve')}" if curves else words


def setting(regression: Regression) -> str:
    kept = f"; always in: {listing(regression.forced_names)}" if regression.forced else ""
    return f"{data_description(regression)}, {candidate_terms(regression)}{kept}."


def verdict(regression: Regression, method: Method, mask: Flags) -> str:
    if method.name == "ridge" and mask[1:].any():
        return _ridge_verdict(regression, mask)
    if method.estimator in ("blended", "model-averaged") and mask[1:].any():
        terms = counted(len(regression.names(mask)), "term")
        return (
            f"{sentence(method.title)} predicts {regression.design.response_name} from {terms}, with shrunken effects"
        )
    encoder = regression.design.encoder
    offsets = [offset.text for offset in encoder.offsets]
    if encoder.strata:
        offsets.append(encoder.strata.name)
    if regression.design.groupings:
        offsets.append(regression.design.random_text)
    chosen = " + ".join([*(regression.names(mask) or ["1"]), *offsets])
    ending = "" if mask[1:].any() else ", with none of the candidates"
    verb = "is" if method.name == "full" else "chooses"
    return f"{sentence(method.title)} {verb} {regression.design.response_name} ~ {chosen}{ending}"


def _ridge_verdict(regression: Regression, mask: Flags) -> str:
    response, kept = regression.design.response_name, regression.names(mask)
    if mask[regression.problem.space.widths > 0].all():
        terms = f"all {len(kept):,} terms" if len(kept) > 2 else listing(kept)
        return f"Ridge regression predicts {response} from {terms}: it shrinks effects, and drops no term"
    return f"Ridge regression predicts {response} from the largest terms that the rules allow: {' + '.join(kept)}"


def separation(terms: Sequence[str], *, shrunken: bool = False, bayesian: bool = False) -> list[str]:
    if not terms:
        return []
    consequence = (
        "Only the penalty keeps such estimates finite."
        if shrunken
        else "A model in which that happens is scored by the limit that its likelihood approaches."
    )
    if bayesian:
        consequence = "Their effects have no finite maximum-likelihood estimate."
    return [f"Separation by {listing(terms)}: some outcomes are predicted perfectly. {consequence}"]


def of_posterior(posterior: Posterior, overdispersed: bool) -> list[str]:
    notes = []
    if overdispersed:
        notes.append("The counts are overdispersed, and the probabilities and errors allow for that.")
    if not posterior.exact:
        error = significant(max(posterior.inclusion_se.max(), 1e-4), 1)
        notes.append(f"The models are too many to list, so they were sampled. Probabilities are good to ± {error}.")
    return notes


def cut_short(space: Space, path: Path | None, kept: int) -> list[str]:
    """A note if a path's chosen step has more than the `kept` candidates, because of the limit on a model's size."""
    if path is None or kept < space.most - 1:
        return []
    used = int(path.table["size"][path.table["penalty"] == path.chosen].iloc[0])
    if used <= kept:
        return []
    return [
        f"At the chosen penalty the fit has {used:,} terms, and the score is that fit's. The {kept:,} with the largest "
        "estimates are refitted here. For the penalised fit itself, give shrunken=True."
    ]


def too_good(problem: Problem, fits: Fits) -> list[str]:
    """A caution if the first model fits perfectly, or has spent most of the observations on chosen terms."""
    chosen, spare = fits.df[0, 1:].sum(), problem.n - fits.rank[0]
    if problem.scaled and fits.deviance[0] <= problem.floor[0]:
        return ["The fit is perfect, up to rounding: the response is a function of these terms."]
    if chosen <= spare:
        return []
    return [
        f"The model leaves only {counted(spare, 'degree')} of freedom, where most methods choose far too many terms. "
        "Try 'aicc', 'bicc' or max_terms, or let advise compare them."
    ]


def unproved(search: str, gap: float) -> str:
    cause = (
        f"A {search!r} search takes one step at a time"
        if search in ("forward", "backward", "both")
        else "The space is too large to search within the budget (see effort), so a local search took over"
    )
    bound = f" No model can score more than {gap:,.1f} below it." if math.isfinite(gap) else ""
    return f"{cause}: this is the best model found, and it is not proved to be the best.{bound}"


def spread(problem: Problem, dispersion: float, *, errors: bool) -> str:
    """A sentence on the chosen model's dispersion, if any is needed. `errors` says whether it has standard errors."""
    if problem.description.name.endswith("negative-binomial") and not math.isnan(dispersion):
        return f"θ = {significant(1 / dispersion)}. " if dispersion else "θ is infinite: a Poisson model fits as well. "
    if not errors or problem.description.gaussian or math.isnan(dispersion):
        return ""
    return f"The errors allow for a dispersion of {significant(dispersion)}. "
