"""Find the posterior of each data set: weigh its models as least squares, then correct them by exact fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.display.progress import Progress
from modelsel.kernels.sequential import LeastSquares, Prior, new_sequence, weigh_models
from modelsel.models.general.crowding import Crowding
from modelsel.models.glm.arrays import fit
from modelsel.models.posterior import Posterior, normalised
from modelsel.models.problem import Fits, Problem
from modelsel.models.space import Space
from modelsel.selection.posterior import effect_prior, model_prior
from modelsel.selection.posterior.expansion import Reference
from modelsel.selection.posterior.least_squares import approximations
from modelsel.selection.posterior.reference import find_reference
from modelsel.selection.posterior.sampler import sample
from modelsel.threads import SERIAL, Pool, chunks

PRECISION = 0.0025

_MOST_CELLS_LISTED = 2 * 10**8
_FEWEST_REFITS = 8
_ROWS_PER_INFORMATION = 8  # It takes four even coin flips to make one unit.
_MODELS_IN_A_CALL = 2**16
_STRONGEST, _RELATED = 256, 0.25  # Among this many terms, those with this squared correlation are related.


@dataclass(frozen=True)
class Effort:
    """How much work one data set's posterior gets.

    Attributes
    ----------
    listed : the most models that are weighed one by one. A larger space is sampled.
    refitted : the most models that are fitted one by one.
    budget : in the kernels' units of work.
    precision : the Monte Carlo error at which sampling stops; None for one short chain.
    """

    listed: float
    refitted: int
    budget: float
    precision: float | None

    @classmethod
    def for_reporting(cls, budget: float) -> "Effort":
        """For the data that a user will read about."""
        return cls(2**17, 1024, budget / 4, PRECISION)

    @classmethod
    def for_simulating(cls, budget: float) -> "Effort":
        """For one of many simulated or resampled data sets."""
        return cls(2**11, 24, budget, None)

    def every_model(self, space: Space) -> Flags | None:
        """The legal models, the smallest first; None if they are too many to list."""
        every = space.models(min(self.listed, _MOST_CELLS_LISTED / len(space)))
        return None if every is None else every[model_prior.legal(space, every)]

    def fits(self, problem: Problem) -> int:
        """How many fits of a typical model are affordable, up to `refitted`."""
        work = problem.fit_work(min(problem.space.typical_columns, problem.x.shape[2]))
        return int(min(max(self.budget / 4 / work, _FEWEST_REFITS), self.refitted))


def find_posteriors(
    problem: Problem, effort: Effort, seed: int = 0, pool: Pool = SERIAL, progress: Progress | None = None
) -> list[Posterior]:
    """Each data set's posterior, at even odds that some candidate has an effect."""
    space = problem.space
    every = effort.every_model(space)
    factors = effect_prior.factor_table(int(space.widths[1:].max(initial=0)))
    prior = Prior(factors, effect_prior.scale_probabilities(problem.n), *model_prior.tables(space))
    reference = None if problem.least_squares else find_reference(problem)
    posteriors = []
    for b, (data, start) in enumerate(approximations(problem, reference)):
        related = _related_pairs(space, data)
        if reference:  # With few events, no effect can come to many standard errors.
            rows = min(problem.n, _ROWS_PER_INFORMATION * reference.information[b])
            prior = prior._replace(scales=effect_prior.scale_probabilities(rows))
        if every is None:
            sampled = sample(data, space, prior, start, related, effort.budget, effort.precision, seed, pool, progress)
            masks, weights, inclusion, errors = sampled
            log_factors, log_priors, squares = _weigh(data, space, prior, masks, pool)
        else:
            masks, (log_factors, log_priors, squares) = every, _weigh(data, space, prior, every, pool)
            weights = normalised(log_factors + log_priors)
            inclusion, errors = np.minimum(weights @ masks, 1), np.zeros(len(space))
        inclusion[0], exact = 1, every is not None
        posterior = Posterior(masks, weights, log_factors, log_priors, inclusion, errors, data.order, related, exact)
        if reference and problem.design_effects(b) is None:  # Exact deviances know nothing of design effects.
            correction = _correction(problem, reference, b, posterior, squares, effort, pool)
            posterior = replace(posterior.reweighted(correction), inflation=float(reference.inflation[b]))
        posteriors.append(posterior)
    return posteriors


def _weigh(data: LeastSquares, space: Space, prior: Prior, masks: Flags, pool: Pool) -> Floats:
    """`weigh_models`, as (3, models). They are sorted, so that each shares its start with the last."""
    used = np.append(0, data.order[masks.sum(axis=0, dtype=bool)[data.order]])
    order, out = np.lexsort(np.packbits(masks[:, used], axis=1).T[::-1]), np.empty((len(masks), 3))

    def run(chunk: range) -> None:
        places, part = order[chunk.start : chunk.stop], np.empty((len(chunk), 3))
        weigh_models(data, space.terms, prior, new_sequence(data, space.most_columns), masks[places], part)
        out[places] = part

    list(pool.map(run, chunks(0, len(masks), _MODELS_IN_A_CALL)))
    return out.T


def _related_pairs(space: Space, data: LeastSquares) -> Ints:
    """`Posterior.related`. Two terms' squared correlation is the mean of their squared canonical ones."""
    terms = np.sort(data.order[:_STRONGEST])
    terms = terms[space.widths[terms] > 0]
    if len(terms) < 2:
        return np.empty((0, 2), np.int64)
    widths, x = space.widths[terms], data.x[np.bincount(terms, minlength=len(space))[space.owners] > 0]
    closeness, starts = (x @ x.T) ** 2, np.cumsum(widths) - widths
    if len(x) > len(terms):
        sums = np.add.reduceat(np.add.reduceat(closeness, starts), starts, axis=1)
        closeness = sums / np.minimum.outer(widths, widths)
    pairs = np.column_stack(np.divmod(np.flatnonzero(closeness > _RELATED), len(terms)))
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    return terms[pairs[np.argsort(-closeness[tuple(pairs.T)].astype(np.float32), kind="stable")]]


def _correction(
    problem: Problem, reference: Reference, b: int, posterior: Posterior, squares: Floats, effort: Effort, pool: Pool
) -> Floats:
    """What each model's log Bayes factor gains when its exact deviance replaces its sum of squares.

    The heaviest models and the smallest are fitted. The gains of the rest are predicted from the terms that they have.
    """
    masks, count = posterior.masks, effort.fits(problem)
    heaviest = np.lexsort((-posterior.log_weights, -posterior.weights))[:count]
    fitted = np.union1d(heaviest, 0)
    # A weight needs the deviance to about three decimals.
    refit: Callable[[Flags, Ints], Fits] = problem.with_tolerance(100).fit
    if (smoothed := reference.smoothed) is not None:
        refit = partial(fit, smoothed._replace(tolerance=100 * smoothed.tolerance), problem.space)
    parts = pool.map(
        lambda chunk: refit(masks[fitted[chunk]], np.full(len(chunk), b)).deviance,
        chunks(0, len(fitted), max(count // 8, 32)),
    )
    deviance = np.concatenate(list(parts))
    if problem.scaled:
        exact = (problem.n - reference.fits.rank[b]) * np.log(squares[fitted] / deviance) / 2
    else:
        exact = (squares[fitted] - deviance / reference.inflation[b]) / 2
    if crowding := Crowding.of(problem):
        # A large model then fits noise far better than the quadratic says, and the prior would not shrink that gain.
        exact = np.minimum(exact, max(exact[0], exact[np.searchsorted(fitted, heaviest[0])]))
    gains = np.zeros(len(masks))
    if len(fitted) < len(masks):
        known = exact[np.searchsorted(fitted, heaviest)]
        varying = np.flatnonzero(masks[heaviest].any(axis=0) & ~masks[heaviest].all(axis=0))
        centre = masks[heaviest][:, varying].mean(axis=0)
        x = masks[heaviest][:, varying] - centre
        slopes = np.linalg.solve(x.T @ x + 0.1 * np.eye(len(varying)), x.T @ known)
        gains = np.minimum(known.mean() + (masks[:, varying] - centre) @ slopes, known.max())
    gains[fitted] = exact
    if crowding:  # Each further term also gains more by chance than chi-squared allows, about as AICc has it.
        k = masks @ problem.space.widths
        gains -= k * (k + 1) / np.maximum(crowding.observations * crowding.equations - k - 1, 1)
    return gains - gains[0]
