"""Information criteria as the tables from which kernels score a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.criteria import InformationCriterion, Size
from modelsel.models.fits import least_rank
from modelsel.models.problem import Problem


class Scoring(NamedTuple):
    """As in `kernels.best_models.BestModels`. These scores leave out what is the same for every model.

    Under a survey design a model's score also has the `surcharges` (sets, criteria, terms) of its terms, which the
    kernels do not know.
    """

    logged: Flags
    scales: Floats
    penalties: Floats
    surcharges: Floats | None = None

    def surcharge(self, sets: Ints, masks: Flags) -> Floats:
        """(models, criteria): what design effects add to the penalties of these models."""
        if self.surcharges is None:
            return np.zeros((len(masks), len(self.logged)))
        return np.vecdot(self.surcharges[sets], masks[:, None])

    def of(self, deviance: Floats, rank: Ints) -> Floats:
        """The first criterion's scores on the first data set."""
        return self.scales[0, 0] * (np.log(deviance) if self.logged[0] else deviance) + self.penalties[0, 0, rank]

    def of_all(self, sets: Ints, deviance: Floats, rank: Ints) -> Floats:
        """(models, criteria, any): every criterion's scores, from deviances and ranks (models, any)."""
        measure = deviance[:, None].repeat(len(self.logged), axis=1)
        measure[:, self.logged] = np.log(measure[:, self.logged])
        penalties = self.penalties[sets[:, None, None], np.arange(len(self.logged))[:, None], rank[:, None]]
        return self.scales[sets, :, None] * measure + penalties

    def cheapest(self) -> "Scoring":
        """With the least penalty of each rank or any higher one."""
        return self._replace(penalties=np.minimum.accumulate(self.penalties[..., ::-1], axis=2)[..., ::-1])


def scoring(
    problem: Problem, criteria: Sequence[InformationCriterion] = (), dispersion: Floats | None = None
) -> Scoring:
    """`dispersion` (sets,) is ĉ or s², for the criteria that need it. Where it is NaN they have no eligible model."""
    space, columns, nobs = problem.space, problem.parameters, problem.nobs
    rank = np.arange(problem.most_rank + 1.0)
    chosen, candidates = rank - least_rank(problem), columns - space.widths[0]
    size = Size(rank + problem.dispersions, problem.n, chosen, candidates, len(space) - 1, problem.description.poisson)
    eligible = (rank <= space.most_columns) & (rank <= problem.n - problem.dispersions)

    logged = np.array([problem.scaled and criterion.measure == "likelihood" for criterion in criteria], bool)
    scales, penalties = np.ones((len(problem), len(criteria))), np.empty((len(problem), len(criteria), len(rank)))
    scales[:, logged] = problem.total
    for c, criterion in enumerate(criteria):
        for n in set(nobs.tolist()):
            penalties[nobs == n, c] = np.where(eligible, criterion.penalty(size._replace(n=max(n, 1))), np.inf)
        if criterion.measure != "likelihood" and dispersion is not None:
            scales[:, c] = 1 / np.where(dispersion > 0, dispersion, 1)
            penalties[~(dispersion > 0), c] = np.inf
    charged = problem.survey or (problem.clusters is not None and any(one.few_groups for one in criteria))
    return Scoring(logged, scales, penalties, _surcharges(problem, criteria, size, scales) if charged else None)


def _surcharges(problem: Problem, criteria: Sequence[InformationCriterion], size: Size, scales: Floats) -> Floats:
    """A term's cost is raised to the drop in −2ℓ that noise passes as seldom under the design as without it.

    With many units that is the cost times the design effect (Lumley and Scott 2015).
    """
    widths, chosen = problem.space.widths, np.array([1.0, 2.0])
    two = size._replace(k=size.k[0] - size.chosen[0] + chosen, chosen=chosen)
    surcharges = np.zeros((len(problem), len(criteria), len(widths)))
    for b, n in enumerate(problem.nobs.tolist()):
        effects = problem.design_effects(b)
        assert effects is not None
        with np.errstate(invalid="ignore"):
            each = np.array([np.diff(one.penalty(two._replace(n=max(n, 2)))) for one in criteria]).reshape(-1, 1)
        costs = np.maximum(np.nan_to_num(each, posinf=0), 0) * widths
        drops = effects.drop(costs, widths)
        if (among_groups := problem.least_drops(b, costs, 1 / scales[b, :, None])) is not None:
            drops = np.where([[one.few_groups] for one in criteria], among_groups, costs)
        if problem.completed[0].scaled:  # An F statistic is a drop in deviance, and −2ℓ goes as its log.
            drops = problem.total * np.log1p(drops / problem.total)
        surcharges[b, :, 1:] = (drops - costs)[:, 1:]
    return surcharges
