"""The registry of selection methods, and the work that they share on one problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from modelsel import options
from modelsel.display.progress import Progress
from modelsel.kernels.compiling import Flags, Ints
from modelsel.kernels.fitting import FAILED
from modelsel.models.criteria import CRITERIA, Criterion
from modelsel.models.fits import Fits, fit, without_idle_terms
from modelsel.models.problem import Problem
from modelsel.selection import significance
from modelsel.selection.lasso import Validated, adaptive_sizes, cross_validate
from modelsel.selection.leaders import Leaders
from modelsel.selection.searches import BUDGET, SEARCHES, Search
from modelsel.threads import SERIAL, Pool


class Choice(NamedTuple):
    """What a method chose on each data set.

    Attributes
    ----------
    masks : (sets, terms). Where the method `failed` this is the smallest model.
    failed, unproved : (sets,), or one value for all. A choice is unproved if a search did not finish.
    path, steps : for a lasso, its cross-validated path and the place chosen on it.
    """

    masks: Flags
    failed: Flags | bool = False
    unproved: Flags | bool = False
    path: Validated | None = None
    steps: Ints | None = None


@dataclass(eq=False)
class Trial:
    """Methods applied to one problem. Each piece of work is done once, when a method first needs it."""

    problem: Problem
    methods: Sequence["Method"]
    search: Search = SEARCHES["auto"]
    budget: float = BUDGET
    top: int = 1
    pool: Pool = SERIAL
    progress: Progress | None = None

    @cached_property
    def criteria(self) -> list[Criterion]:
        return [method.criterion for method in self.methods if method.criterion]

    @cached_property
    def leaders(self) -> Leaders:
        """One search for all the criteria."""
        leaders = Leaders(self.problem, self.criteria, self.top, self.pool)
        self.search(leaders, self.budget, self.progress)
        return leaders

    @cached_property
    def full(self) -> Fits | None:
        """The full model, unless it has more columns than rows."""
        problem = self.problem
        masks = np.ones((len(problem), len(problem.space)), bool)
        return None if problem.wide else fit(problem.batch, problem.space, masks, np.arange(len(problem)), wald=True)

    @cached_property
    def lasso(self) -> Validated:
        return cross_validate(self.problem, self.pool)


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    choose: Callable[[Trial], Choice]
    criterion: Criterion | None = None
    failure: str = "it could not be computed"


def _minimum(criterion: Criterion, trial: Trial) -> Choice:
    leaders, place = trial.leaders, trial.criteria.index(criterion)
    return Choice(leaders.best(place), ~leaders.found(place), ~leaders.exact)


def _on_path(path: Validated, steps: Ints) -> Choice:
    masks = without_idle_terms(path.problem, path.masks(steps))
    return Choice(masks, np.isinf(path.loss.min(axis=1)), path=path, steps=steps)


def _adaptive_lasso(trial: Trial) -> Choice:
    path = cross_validate(trial.problem, trial.pool, adaptive_sizes(trial.problem, trial.full))
    return _on_path(path, path.least())


def _wald(trial: Trial) -> Choice:
    problem, full = trial.problem, trial.full
    smallest = problem.space.smallest(len(problem))
    if full is None:
        return Choice(smallest, failed=True)
    failed = (full.rank >= problem.n) | (full.status == FAILED)
    return Choice(
        np.where(failed[:, None], smallest, without_idle_terms(problem, significance.wald(problem, full))),
        failed,
    )


def _by_criterion(criterion: Criterion) -> Method:
    failure = "no model is eligible, since even the smallest has too many parameters for so few rows"
    return Method(criterion.name, criterion.title, partial(_minimum, criterion), criterion, failure)


METHODS = {
    method.name: method
    for method in (
        *map(_by_criterion, CRITERIA.values()),
        Method("lasso", "the lasso", lambda trial: _on_path(trial.lasso, trial.lasso.least())),
        Method(
            "lasso-1se",
            "the one-standard-error lasso",
            lambda trial: _on_path(trial.lasso, trial.lasso.within_one_se()),
        ),
        Method("adaptive-lasso", "the adaptive lasso", _adaptive_lasso),
        Method(
            "stepwise",
            "stepwise testing",
            lambda trial: Choice(significance.stepwise(trial.problem, trial.pool)),
        ),
        Method(
            "wald",
            "Wald testing",
            _wald,
            failure="the full model cannot be fitted with residual degrees of freedom",
        ),
        Method(
            "none",
            "reporting nothing",
            lambda trial: Choice(trial.problem.space.smallest(len(trial.problem))),
        ),
    )
}

STANDARD = ("aic", "aicc", "bic", "bicc", "lasso", "lasso-1se", "adaptive-lasso", "stepwise", "wald", "none")


def find_method(name: str) -> Method:
    return options.lookup("method", name, METHODS)
