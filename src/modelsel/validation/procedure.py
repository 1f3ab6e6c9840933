"""All that `select` does, from the default method to the final estimates, repeated on training samples."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.folding import FOLDS
from modelsel.models.performance.elimination import Elimination
from modelsel.models.performance.new_rows import observe_new_rows
from modelsel.models.performance.observed import Observed, Predictions
from modelsel.models.performance.resamples import batch_of, can_batch, sample_of, with_neutral_aliases
from modelsel.models.problem import Problem
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.models.relative_weights import with_relative_weights
from modelsel.selection.defaults import default_method, near_limit, room_is_costly, weighted_for
from modelsel.selection.fit_cache import Choice, FitCache, Method, own_coefficients
from modelsel.selection.result import Selection
from modelsel.selection.search.screened import suits_screening
from modelsel.selection.search.subsets import SLICE
from modelsel.selection.select import Settings, apply_method, ready_method
from modelsel.threads import Pool, lazy

_NUMBERS_AT_ONCE = 2 * 10**6
_IN_CACHE = 50_000  # numbers
_MOST_ELIMINATED, _MOST_IN_A_BATCH, _MOST_IN_TURN = 200, 50, 10


class Tested(NamedTuple):
    """The usable rows of a table, and the final model's predictions for them."""

    observed: Observed
    predictions: Predictions


class Trained(NamedTuple):
    """The models of some training samples.

    Attributes
    ----------
    predictions : at every entry of the whole data.
    sizes, failed : (samples,), how many candidates were chosen, and where the method failed and so chose none.
    """

    predictions: Predictions
    sizes: Ints
    failed: Flags


@dataclass(frozen=True, eq=False)
class Procedure:
    """A method with its settings, on one table.

    Attributes
    ----------
    regression : the table, with the weights that the method uses, and nothing that was learnt from its response.
    given, rule : the method as the user gave it, and as it ran on the whole table.
    selection : the final model, which it chose there.
    model : the options of the regression.
    bootstrap : whether the samples are drawn with replacement.
    """

    regression: Regression
    given: Any
    rule: Method
    settings: Settings
    bootstrap: bool
    selection: Selection
    model: ModelOptions

    most_repeats: ClassVar[int] = 20  # of cross-validation, by default

    @classmethod
    def of(
        cls, formula: str, data: Any, given: Any, settings: Settings, model: ModelOptions, pool: Pool, bootstrap: bool
    ) -> Self:
        """Apply the method to the whole table."""
        built = build_regression(formula, data, **model)
        regression = weighted_for(built, given)
        rule = ready_method(regression, given, settings, pool)
        selection = apply_method(regression, rule, settings, pool)
        # The room that `weighted_for` makes rests on the response, so each sample has to find its own.
        unseen = built if regression.problem.weights is built.problem.weights else with_relative_weights(built)
        return cls(unseen, given, rule, settings, bootstrap, selection, model)

    @lazy
    def observed(self) -> Observed:
        return Observed.of(self.regression.problem, self.regression.centre, self.regression.scale)

    @lazy
    def whole_rows(self) -> bool:
        """Whether a row's trials stay together, since they are more alike than those of different rows."""
        problem = self.regression.problem
        return (
            problem.clusters is None and problem.units < problem.n and (self.rule.quasi or problem.overdispersion() > 1)
        )

    @lazy
    def elimination(self) -> Elimination | None:
        """The quick way to make a backward search in every bootstrap sample, where there is one."""
        wanted = self.bootstrap and self.settings.search == "backward"
        adapts = self.given is None and self.regression.problem.may_be_overdispersed
        return Elimination.of(self.observed, self.rule.criterion) if wanted and not adapts else None

    @lazy
    def batched(self) -> bool:
        """Whether samples of one size are taken together. They then all have the same rule."""
        problem = self.regression.problem
        adapts = problem.space.capped or (self.given is None and problem.may_be_overdispersed)
        return can_batch(problem) and not adapts and not self.rule.resolution

    @property
    def at_once(self) -> int:
        """How many samples make a task of a good size."""
        if self.elimination:
            return int(np.clip(_IN_CACHE / len(self.observed.rows), 1, _MOST_ELIMINATED))
        most = _MOST_IN_A_BATCH if self.batched else _MOST_IN_TURN
        return int(np.clip(_NUMBERS_AT_ONCE / self.regression.problem.x.size, 1, most))

    def on_own_rows(self, horizon: float | None) -> Tested:
        return Tested(self.observed, self.observed.predict(self.selection._apparent.parameters, horizon))

    def on_table(self, table: pd.DataFrame, horizon: float | None) -> Tested:
        """The final model on a separate table."""
        final = self.selection._apparent
        observed = observe_new_rows(self.regression, final.mask, table, self.model)[0]
        return Tested(observed, observed.predict(final.parameters, horizon, self.observed))

    def train(self, copies: Floats, random: np.random.Generator, horizon: float | None = None) -> Trained:
        """Choose and fit a model on each sample with these `copies` (samples, entries), and predict every entry."""
        problem, count = self.regression.problem, len(copies)
        masks, parameters = problem.space.smallest(count), np.zeros((count, problem.parameters))
        failed, done, sizes = np.zeros(count, bool), np.zeros(count, bool), copies.sum(axis=1)
        if self.elimination:
            masks, parameters, done = self.elimination.run(copies)
        elif self.batched:
            for size in np.unique(sizes):
                own = sizes == size
                masks[own], parameters[own], done[own] = self._train_batch(batch_of(problem, copies[own]))
        for s in np.flatnonzero(~done):
            sample = sample_of(self.observed, copies[s], whole_rows=self.whole_rows)
            masks[s], parameters[s], failed[s] = self._train_one(sample, random)
        return Trained(self.observed.predict(parameters, horizon), masks.sum(axis=1) - 1, failed)

    def _train_batch(self, batch: Problem) -> tuple[Flags, Floats, Flags]:
        """The models, their estimates, and which are regular. The others need the care of `_train_one`."""
        choice = self._choose(batch, self.rule)
        masks, regular = choice.masks, np.logical_not(choice.failed)
        if (own := own_coefficients(self.rule, choice, self.settings.shrunken)) is not None:
            return masks, own, regular
        fits = batch.fit(masks, np.arange(len(batch)))
        regular = regular & fits.converged & (fits.rank == masks @ batch.space.widths)
        return masks, np.nan_to_num(fits.coefficients), regular

    def _train_one(self, sample: Problem, random: np.random.Generator) -> tuple[Flags, Floats, bool]:
        """The model chosen on one sample, its working parameters, and whether the method failed."""
        regression = replace(self.regression, problem=sample)
        deferred = self.given is None and room_is_costly(regression)
        rule, choice = self._apply(regression, random, room=sample.space.capped and not deferred)
        if deferred and near_limit(regression, len(regression.names(choice.masks[0]))):
            rule, choice = self._apply(regression, random, room=True)
        mask, failed = choice.masks[0], bool(np.any(choice.failed))
        if not failed and (own := own_coefficients(rule, choice, self.settings.shrunken)) is not None:
            return mask, own[0], failed
        fits = sample.fit(mask[None])
        parameters = np.nan_to_num(sample.finite_coefficients(fits)[0])
        if fits.rank[0] < mask @ sample.space.widths:
            parameters = with_neutral_aliases(sample, mask, parameters)
        return mask, parameters, failed

    def _apply(self, regression: Regression, random: np.random.Generator, *, room: bool) -> tuple[Method, Choice]:
        regression = weighted_for(regression, self.given) if room else regression
        rule, sample = default_method(regression) if self.given is None else self.rule, regression.problem
        if rule.resolution:
            # The copies of one observation share a fold, or they would predict each other.
            whole, rows = self.regression.problem, len(sample.counts)
            single = self.bootstrap and whole.n == len(whole.counts) and sample.clusters is None and rows >= 3
            folds: Any = random.permutation(rows) % FOLDS if single else FOLDS
            sample = sample.with_folds(rule.resolution, folds, int(random.integers(2**62)))
        return rule, self._choose(sample, rule)

    def _choose(self, samples: Problem, rule: Method) -> Choice:
        search = self.settings.search
        if search in ("auto", "exhaustive"):  # Only the best model is wanted, and not the weights of all.
            search = "auto" if rule.resolution else "branch-and-bound"
        dispersion = self.regression.working_dispersion(self.settings.dispersion)
        cache = FitCache(samples, [rule], search, SLICE * self.settings.effort, given_dispersion=dispersion)
        cache.shrunken = self.settings.shrunken
        cache.quick = self.settings.search == "auto" and suits_screening(samples)
        return rule.choose(cache)
