"""Name the terms behind aliasing and separation."""

import numpy as np

from modelsel.arrays import Flags
from modelsel.errors import listing
from modelsel.kernels.likelihoods import GAUSSIAN
from modelsel.models.general.problem import linear_part
from modelsel.models.glm.arrays import fit
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression

OVERDISPERSED = "The counts are overdispersed"  # how a note on that begins

_MOST_NAMED = 5


def aliasing_notes(regression: Regression) -> list[str]:
    """Sentences on constant terms, empty cells, and terms that repeat others."""
    space, design = regression.problem.columns, regression.design
    given, columns = space.widths, np.diff(design.start)
    if given.sum() <= columns.sum():  # The basis has the intercept too, so it has lost some column.
        given = np.array([columns[list(block)].sum() for block in (regression.forced, *regression.candidates)])
        given[0] += 1
    notes = []
    if constant := [space.names[term] for term in np.flatnonzero(space.widths == 0)]:
        notes.append(f"Constant or aliased with its lower-order terms, and so in no model: {listing(constant)}.")
    if short := [space.names[term] for term in np.flatnonzero((space.widths > 0) & (space.widths < given))]:
        notes.append(f"Some columns of {listing(short)} are empty or aliased, so k counts by rank.")
    if not regression.problem.wide and (repeats := _repeats(regression)):
        notes.append(f"Aliasing: {'; '.join(repeats)}. A model in which a term adds nothing is left out.")
    return notes


def _repeats(regression: Regression) -> list[str]:
    space, batch = regression.problem.columns, linear_part(regression.problem).batch
    full = fit(batch._replace(likelihood=GAUSSIAN), space, np.ones((1, len(space)), bool))
    aliased, columns = np.isnan(full.coefficients[0]), batch.factor[0]
    terms = np.flatnonzero(space.by_term(aliased.astype(float))) if aliased.any() else ()
    sentences = []
    for term in terms[:_MOST_NAMED]:
        own = aliased & (space.owners == term)
        parts = np.zeros(len(columns))
        parts[~aliased] = np.abs(np.linalg.lstsq(columns[~aliased].T, columns[own].T)[0]).max(axis=1)
        others = [space.names[other] for other in np.flatnonzero(space.by_term(parts) > 1e-6) if other != term]
        extent = "is" if full.df[0, term] == 0 else "is in part"
        sources = listing(others) or ("the strata" if regression.design.strata is not None else "its other columns")
        relation = f"{space.names[term]} {extent} a linear combination of {sources}"
        sentences.append(
            relation if term or regression.design.strata is not None else "some forced columns repeat others"
        )
    if len(terms) > _MOST_NAMED:
        sentences.append(f"and {len(terms) - _MOST_NAMED} more")
    return sentences


def overdispersion_notes(problem: Problem, option: str = "method='qbic'") -> list[str]:
    """A sentence if counts vary clearly more than their family allows. `option` is the verb's own remedy."""
    if (inflation := problem.overdispersion()) == 1:
        return []
    family = problem.description.with_dispersion
    remedy = f"family={family!r} or {option}" if family else option
    if problem.clusters is not None and not problem.survey:
        remedy += ", or a random effect for each row"
    return [
        f"{OVERDISPERSED} (ĉ = {inflation:.2f}), so likelihood criteria and tests will choose "
        f"too many terms. Consider {remedy}."
    ]


def boundary_notes(problem: Problem, mask: Flags) -> list[str]:
    """A sentence if some baseline parameters of this model have no finite estimate."""
    if not (names := problem.at_boundary(mask)):
        return []
    return [
        f"The fit is at a boundary for {listing(names)}, as when some rows have no extra zeros or the counts no extra "
        "variance. There the estimate and its standard error mean nothing. The other estimates hold."
    ]


def separating_terms(regression: Regression, mask: Flags) -> list[str]:
    """The terms of a separated model that separate the data alone, or else a minimal set that does so."""
    problem = regression.problem

    def separated(masks: Flags) -> Flags:
        return problem.fit(masks).separated

    smallest, terms = problem.space.smallest(1), np.flatnonzero(mask)[1:]
    if separated(smallest)[0]:
        return list(regression.forced_names)
    alone = smallest | (terms[:, None] == np.arange(len(mask)))
    guilty = terms[separated(alone)]
    if not len(guilty):
        mask = mask.copy()
        for term in terms[::-1]:
            mask[term] = False
            mask[term] = not separated(mask[None])[0]
        guilty = np.flatnonzero(mask)[1:]
    return [problem.space.names[term] for term in guilty]
