"""Methods applied to one problem, and the work that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.display.progress import Progress
from modelsel.errors import OptionError
from modelsel.models.criteria import InformationCriterion, Scored
from modelsel.models.fits import fit_full, reference_fit
from modelsel.models.folding import Resolution
from modelsel.models.pooling.problem import require_one_table
from modelsel.models.posterior import Posterior
from modelsel.models.problem import NO_ALPHA, Fits, Problem
from modelsel.models.scoring import scoring
from modelsel.selection.penalised.lasso import CrossValidatedPath, cross_validate
from modelsel.selection.search.searches import BUDGET, SEARCHES, quick_search
from modelsel.selection.search.subsets import SubsetSearch
from modelsel.threads import SERIAL, Pool, lazy


class ModelTable(NamedTuple):
    """The best models of a single data set, best first. A model's score is −2ℓ·`share` + `rest`.

    Attributes
    ----------
    held_out : whether `rest` is a deviance, in the problem's units.
    gap : how far below the best score the true minimum could lie.
    """

    masks: Flags
    share: float = 0.0
    rest: Floats | float = np.nan
    held_out: bool = False
    weights: Floats | float = np.nan
    gap: float = 0.0


class Choice(NamedTuple):
    """What a method chose on each data set.

    Attributes
    ----------
    masks : (sets, terms). Where the method `failed`, for this `cause`, it is the smallest model.
    failed, unproved : (sets,), or one value for all. A choice is unproved if a search did not finish.
    ranking : gives the table behind the choice on the first data set.
    path, steps : for a lasso, its cross-validated path and the place chosen on it.
    estimates : (sets,), of the cache's target, from a method that does not just refit its model.
    coefficients : (sets, columns), the method's own estimates on the working basis, if it has any.
    posterior : that of the first data set, if the choice rests on one.
    """

    masks: Flags
    failed: Flags | bool = False
    cause: str = ""
    unproved: Flags | bool = False
    ranking: Callable[[], ModelTable] | None = None
    path: CrossValidatedPath | None = None
    steps: Ints | None = None
    estimates: Floats | None = None
    coefficients: Floats | None = None
    posterior: Posterior | None = None


@dataclass(frozen=True)
class Method:
    """A rule for choosing terms.

    Attributes
    ----------
    families : those that it suits, if not all.
    estimator : what its own estimates are called, if it has any, as a lasso does. They are `Choice.coefficients`.
    refits : whether its terms are refitted unless `shrunken` is asked for. If not, it always uses its own estimates.
    relaxes : whether it uses the relaxed lasso, which `FitCache.lasso` then finds on its way.
    dispersion : the ĉ that it uses, where the full model is too large to give one.
    note : what a reader of its choice should know.
    needs : what the model class must have, if anything, as in `Problem.abilities`.
    own : for a user's method, the function or the selector.
    """

    name: str
    title: str
    choose: Callable[["FitCache"], Choice]
    criterion: InformationCriterion | Scored | None = None
    resolution: Resolution = Resolution.FITS
    families: tuple[str, ...] = ()
    estimator: str = ""
    refits: bool = True
    relaxes: bool = False
    dispersion: float | None = None
    note: str = ""
    own: Any = None
    needs: str = ""

    @property
    def shrinks(self) -> bool:
        """Whether it has estimates of its own."""
        return bool(self.estimator)

    @property
    def quasi(self) -> bool:
        """Whether it allows for overdispersion by ĉ, as QAIC does."""
        return isinstance(self.criterion, InformationCriterion) and self.criterion.measure == "quasi"

    def suits(self, problem: Problem) -> bool:
        """Whether it can be applied to this problem's model class."""
        return problem.description.name in (self.families or [problem.description.name]) and not self._lacks(problem)

    def check(self, problem: Problem) -> None:
        """Refuse a model class that the method does not suit, and name what it lacks."""
        self.check_family(problem.description.name)
        if isinstance(self.criterion, InformationCriterion) and self.criterion.measure == "squares":
            require_one_table(problem, self.name, "Use method='aicc'.")
        if self.quasi and problem.survey:
            raise OptionError(
                f"{self.name} does not go with cluster or sampling_weights, whose design effects allow for "
                f"overdispersion already. Use {self.name.removeprefix('q')!r}."
            )
        if self.name == "caic" and problem.survey:
            raise OptionError(
                "caic is for random effects, and does not allow for cluster or sampling_weights. Use 'aic', which does."
            )
        if self._lacks(problem):
            raise OptionError(
                f"The method {self.name!r} needs {self.needs}, which {problem.description.title} does not have. "
                "Use a criterion such as 'bic', or 'bayes'."
            )

    def _lacks(self, problem: Problem) -> bool:
        return bool(self.needs) and self.needs not in problem.abilities

    def check_family(self, family: str) -> None:
        if self.families and family not in self.families:
            raise OptionError(f"{self.name} is for a {' or '.join(self.families)} response, and this one is {family}.")


def own_coefficients(method: Method, choice: Choice, shrunken: bool = False) -> Floats | None:
    """(sets, columns): the coefficients that a method predicts with, or None if they are those of the refit."""
    return choice.coefficients if shrunken or not method.refits else None


@dataclass(eq=False)
class FitCache:
    """Each piece of work is done once, when a method first needs it.

    `given_dispersion` replaces ĉ or s². `target` (sets, columns) weighs the coefficients into a quantity to estimate.
    With `shrunken`, a lasso's choice is its own estimates, and not only their terms. With `reporting`, the data are
    the user's own, and a posterior gets the precision that a reader needs. If they are `simulated`, a lasso's
    path ends soon after its least loss. With `quick`, the criteria's search does not prove its answer.
    """

    problem: Problem
    methods: Sequence[Method]
    search: str = "auto"
    budget: float = BUDGET
    top: int = 1
    given_dispersion: float | None = None
    pool: Pool = SERIAL
    progress: Progress | None = None
    target: Floats | None = None
    shrunken: bool = False
    reporting: bool = False
    simulated: bool = False
    quick: bool = False
    shared: dict[Any, Any] = field(default_factory=dict)  # for methods that are defined further up

    def __post_init__(self) -> None:
        for method in self.methods:
            method.check(self.problem)
            self.given_dispersion = self.given_dispersion or method.dispersion

    @lazy
    def criteria(self) -> list[InformationCriterion]:
        return [method.criterion for method in self.methods if isinstance(method.criterion, InformationCriterion)]

    @lazy
    def subsets(self) -> SubsetSearch:
        """One search for all the penalised criteria."""
        needed = any(criterion.measure != "likelihood" for criterion in self.criteria)
        subsets = SubsetSearch(
            self.problem, scoring(self.problem, self.criteria, self.dispersion if needed else None), self.top, self.pool
        )
        search = quick_search if self.quick else SEARCHES[self.search]
        search(subsets, self.budget, self.progress)
        return subsets

    @lazy
    def full(self) -> Fits | None:
        return fit_full(self.problem, wald=True)

    @lazy
    def dispersion(self) -> Floats:
        """The full model's s² if Gaussian, and otherwise its ĉ, which is at least 1."""
        if self.given_dispersion is not None or self.full is None:
            return np.full(len(self.problem), self.given_dispersion or np.nan)
        return np.maximum(
            self.problem.pearson_scale(self.full), self.problem.floor if self.problem.least_squares else 1
        )

    @lazy
    def alpha(self) -> Floats:
        """The negative binomial's dispersion, which a lasso holds fixed."""
        if self.problem.dispersions and not self.problem.scaled:
            return reference_fit(self.problem).alpha
        return np.full(len(self.problem), NO_ALPHA)

    @lazy
    def lasso(self) -> CrossValidatedPath:
        return cross_validate(self.problem, self.alpha, self.pool, relaxed=any(m.relaxes for m in self.methods))

    @lazy
    def brief_lasso(self) -> CrossValidatedPath:
        return cross_validate(self.problem, self.alpha, self.pool, brief=True)

    @lazy
    def ridge(self) -> CrossValidatedPath:
        return cross_validate(self.problem, self.alpha, self.pool, mixing=0.0)
