"""A user's formula and table as a problem, with the names that lead back from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelsel import options
from modelsel.data import Design, build_design
from modelsel.errors import OptionError
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.models.basis import standardise, working_basis
from modelsel.models.problem import FOLDS, Problem, random_folds
from modelsel.models.response import Response, read_response
from modelsel.models.space import Space, most_terms


@dataclass(frozen=True, eq=False)
class Regression:
    """
    Attributes
    ----------
    forced, candidates : positions in `design.terms`. Candidate i is term i + 1 of the space.
    rows : the problem on the table's own rows, in the working basis.
    problem : the same, on fewer rows where that is possible.
    centre, scale : what was taken off a Gaussian response, and what it was then divided by.
    """

    design: Design
    response: Response
    forced: tuple[int, ...]
    candidates: tuple[int, ...]
    rows: Problem
    problem: Problem
    centre: float
    scale: float
    notes: tuple[str, ...]

    def positions(self, mask: Flags) -> list[int]:
        """A model's terms as positions in the design, forced ones included."""
        return sorted([*self.forced, *(self.candidates[i] for i in np.flatnonzero(mask[1:]))])

    def names(self, mask: Flags) -> tuple[str, ...]:
        return tuple(self.design.terms[term].name for term in self.positions(mask))

    def name(self, term: int | np.integer) -> str:
        """The name of one term of the space."""
        return self.design.terms[self.candidates[term - 1]].name if term else "the forced terms"

    def loglik(self, misfit: Floats) -> Floats:
        """The log-likelihood of the response in its own units."""
        return self.problem.family.loglik(misfit, self.problem.n) - self.problem.n * np.log(self.scale)


def build_regression(
    formula: str,
    data: Any,
    *,
    family: str = "auto",
    event: object = None,
    keep: str | Sequence[str] = (),
    max_terms: int | None = None,
    seed: int = 0,
    folds: int | Sequence[Any] = FOLDS,
) -> Regression:
    """Work out the options that the verbs share."""
    design = build_design(formula, data)
    response = read_response(design.response, family, event)
    n = len(response.values)
    weights = np.ones(n)

    named = [design.find_term(name) for name in options.several(keep)]
    forced = {lower for term in named for lower in (term, *design.terms[term].lower)}
    candidates = [term for term in range(len(design.terms)) if term not in forced]
    x, ranks = working_basis(design, [*sorted(forced), *candidates], weights)
    place = {term: i + 1 for i, term in enumerate(candidates)}
    space = Space.of(
        widths=[1 + sum(ranks[: len(forced)]), *ranks[len(forced) :]],
        most=most_terms(max_terms, len(forced), n, len(x)),
        needs=[
            (place[term], place[lower]) for term in candidates for lower in design.terms[term].lower if lower in place
        ],
    )

    y, offset = response.values[None].copy(), np.zeros(n) if design.offset is None else design.offset
    centre, scale, magnitude = 0.0, 1.0, 1.0
    if response.family.gaussian:
        y, offset = y - offset, np.zeros(n)
        centre, scale = (float(value[0]) for value in standardise(y, weights))
        scale = scale or 1.0
        magnitude = 1 + abs(centre) / scale
    rows = Problem(response.family, space, x[None], y, weights, offset, _folds(folds, design, seed)[None], n, magnitude)

    notes = design.notes + response.notes
    if rows.wide and max_terms is None:
        notes += (
            f"There are more columns ({len(x):,}) than rows ({n:,}), so a model may have at most "
            f"{space.most - 1 + len(forced)} terms; max_terms changes that.",
        )
    return Regression(
        design,
        response,
        tuple(sorted(forced)),
        tuple(candidates),
        rows,
        rows.compressed(),
        centre,
        scale,
        notes,
    )


def _folds(folds: int | Sequence[Any], design: Design, seed: int) -> Ints:
    n, random = len(design.response), np.random.default_rng(options.whole("seed", seed, 0))
    if np.ndim(folds) == 0:
        return random_folds(random.random(n), options.whole("folds", folds, 3))
    labels, codes = np.unique(np.asarray(folds), return_inverse=True)
    if codes.shape != (n,) or len(labels) < 3:
        raise OptionError(f"folds must be a number, or give one of at least 3 labels to each of the {n:,} rows used.")
    return codes
