"""`Problem`: a batch of data sets with one model class and one model space. It is all that a verb sees of them.

`glm.problem.GLMProblem` keeps its data sets as arrays for the kernels, and `general.problem.ModelProblem` keeps a
`Model` for each. In both, a model is a mask over the terms of `space`, and its coefficients are a vector with
`space.widths[t]` parameters for term t. Term 0 has the baseline parameters, and those of the forced terms. In a
Cox model it may have none.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.dispersion import POISSON_LIMIT
from modelsel.models.description import Description
from modelsel.models.design_effects import DesignEffects as DesignEffects
from modelsel.models.design_effects import WorkingResiduals
from modelsel.models.fit_arrays import Fits as Fits
from modelsel.models.folding import Resolution
from modelsel.models.interface import Derivatives
from modelsel.models.space import Space
from modelsel.models.survey_design import Survey
from modelsel.threads import lazy

NO_ALPHA = POISSON_LIMIT  # the α of a fit that is not negative binomial

# What some methods need, and not every model class has.
LASSO = "a lasso path"  # with ridge and the elastic net
GLM_PATHS = "the boosted and relaxed paths of a generalised linear model"
ROW_SCORES = "the scores of single observations"
SQUARES = "a residual sum of squares"
SIMULATION = "a way to simulate responses"


class Problem(ABC):
    """Consecutive data sets share a design, or a split into folds, where there are fewer of those.

    Attributes
    ----------
    space : the terms, with their numbers of parameters.
    x : (designs, columns, rows). Column 0 is the intercept's, and the others are about as long.
    y : (sets, rows), the responses, their levels' numbers, or survival times.
    weights : (rows,), `counts` times the precision weights.
    counts : (rows,), the observations that each row stands for: its frequency, or its trials.
    offset : (rows,)
    folds : (splits, rows), each row's fold for cross-validation; None where no method needs them.
    survey : how the rows were sampled, if in clusters or with sampling weights.
    """

    space: Space
    x: Floats
    y: Floats
    weights: Floats
    counts: Floats
    offset: Floats
    folds: Ints | None
    survey: Survey | None = None

    def __len__(self) -> int:
        return len(self.y)

    def designs(self, sets: Ints | np.integer) -> Any:
        """The design of each of these data sets."""
        return sets * len(self.x) // len(self)

    @property
    @abstractmethod
    def description(self) -> Description: ...

    @property
    @abstractmethod
    def abilities(self) -> frozenset[str]:
        """Which of `LASSO`, `GLM_PATHS`, `ROW_SCORES`, `SQUARES` and `SIMULATION` the model class has."""

    # Sizes

    @property
    def columns(self) -> Space:
        """The space with each term's number of columns of `x` as its width."""
        return self.space

    @property
    def parameters(self) -> int:
        """The length of a vector of coefficients."""
        return int(self.space.start[-1])

    @property
    def full_model(self) -> Flags:
        """(1, terms): the mask of the model with all the terms."""
        return np.ones((1, len(self.space)), bool)

    @property
    def equations(self) -> tuple[str, ...]:
        """A name for each linear predictor. Each column has a coefficient in every one."""
        return ("",)

    @property
    def shifts(self) -> Floats:
        """(baseline parameters, equations), as in `Model.shifts`."""
        return np.ones((1, 1))

    @property
    def most_rank(self) -> int:
        """No fit has a higher rank."""
        return self.parameters

    @property
    def dispersions(self) -> int:
        """The estimated parameters that count in k, but are not among the coefficients."""
        return 0

    @lazy
    def n(self) -> int:
        """The number of observations."""
        return round(self.counts.sum())

    @property
    def nobs(self) -> Ints:
        """(sets,): the n of BIC and AICc, which for survival times is the number of events."""
        return np.full(len(self), self.n)

    @property
    def units(self) -> int:
        """How many independent residuals a fit has."""
        return self.n

    @property
    @abstractmethod
    def events(self) -> float:
        """What limits the information in the first data set: events, rarer outcomes, a total count, or else n."""

    def uncensored(self, b: int) -> Floats | None:
        """(rows,): a copy of data set b's indicators of events, if its responses are survival times."""
        return None

    @lazy
    def total(self) -> float:
        """The sum of the observations' weights."""
        return float(self.weights @ self.x[0, 0] ** 2)

    @property
    def wide(self) -> bool:
        """Whether there are more parameters than observations."""
        return self.parameters > self.n

    # Rows that are not independent

    @property
    def clusters(self) -> Ints | None:
        """(rows,): each row's cluster, numbered from 0 without gaps; None if the rows are independent."""
        return self.survey.clusters if self.survey else None

    def design_effects(self, b: int) -> DesignEffects | None:
        """Each term's design effect in data set b; None if a drop in −2ℓ is chi-squared, as the likelihood says."""
        return None

    def least_drops(self, b: int, chi_squared: Floats, inflation: Floats) -> Floats | None:
        """(..., terms): with groups, the drops in −2ℓ/ĉ that noise passes as seldom as chi-squared passes these."""
        return None

    def few_groups(self) -> list[int]:
        """The candidates of the first data set on which few groups have all the evidence."""
        return []

    def row_scores(self, b: int, coefficients: Floats, places: Ints, alpha: float = 0.0) -> Floats:
        """(places, rows): each row's part in the gradient of ℓ, as in `information`, for a problem with a `survey`."""
        raise NotImplementedError

    def working_residuals(self, b: int, coefficients: Floats, alpha: float = 0.0) -> WorkingResiduals:
        """Data set b's fit as a weighted linear model, for a problem with a `survey`."""
        raise NotImplementedError

    # Imputations

    @property
    def completed(self) -> "tuple[Problem, ...]":
        """The problem of each completed copy of an imputed table, all on one working basis; otherwise itself alone."""
        return (self,)

    def stacked(self) -> "Problem":
        """The `completed` problems as one data set of the same total weight, on which a penalised path is found."""
        return self

    @lazy
    def independent(self) -> bool:
        """Whether no column is aliased in any data set."""
        every, sets = np.ones((len(self), len(self.space)), bool), np.arange(len(self))
        return not self.wide and bool((self.added_ranks(every, sets) == self.space.widths).all())

    # The likelihood

    @property
    def categorical(self) -> bool:
        """Whether an observation is one of a few outcomes."""
        return False

    @property
    def levels(self) -> tuple[str, ...]:
        """The names of the outcomes, if they are three or more."""
        return ()

    @property
    def continuous(self) -> bool:
        """Whether the likelihood is a density, and not a probability."""
        return self.scaled

    @property
    def discrete(self) -> bool:
        """Whether the likelihood is known to be a probability. Of whole numbers a user's class may have either."""
        return not self.continuous

    @property
    def partial_likelihood(self) -> bool:
        """Whether the likelihood is Cox's, which leaves out the baseline hazard."""
        return False

    @property
    def least_squares(self) -> bool:
        """Whether a deviance is a residual sum of squares, so that F tests and quadratic expansions are exact."""
        return False

    @property
    def scaled(self) -> bool:
        """Whether −2ℓ goes as the log of the deviance, and not as the deviance."""
        return False

    @property
    def floor(self) -> Floats:
        """(sets,): the least deviance that is not rounding error."""
        return np.full(len(self), -np.inf)

    def as_deviance(self, deviance: Floats) -> Floats:
        """A deviance as −2ℓ, less what is the same for every model."""
        return self.total * np.log(deviance) if self.scaled else deviance

    @abstractmethod
    def loglik(self, deviance: Floats) -> Floats:
        """The log-likelihoods of fits to the first data set."""

    # Fits

    @abstractmethod
    def fit(self, masks: Flags, sets: Ints | None = None, *, wald: bool = False, covariance: bool = False) -> Fits:
        """Fit each mask to its data set, which by default is the first."""

    @property
    def failed_masks(self) -> Flags:
        """(models, terms): the models whose fits to a single data set have failed so far."""
        return np.empty((0, len(self.space)), bool)

    def with_tolerance(self, factor: float) -> Self:
        """The problem whose fits stop at this multiple of the usual tolerance, where that makes a difference."""
        return self

    @abstractmethod
    def added_ranks(self, masks: Flags, sets: Ints | None = None) -> Ints:
        """`Fits.df`, without the cost of a fit."""

    @abstractmethod
    def finite_coefficients(self, fits: Fits, sets: Ints | None = None) -> Floats:
        """The estimates, with Firth's in place of any that diverge. By default there is one fit to each data set."""

    @abstractmethod
    def information(self, b: int, coefficients: Floats, places: Ints, alpha: float = 0.0) -> Floats:
        """Data set b's information on the parameters at these `places`, at unit dispersion.

        `coefficients` is a whole vector, zero elsewhere. `alpha` is the fit's own.
        """

    @abstractmethod
    def derivatives(
        self, sets: Ints, places: Ints, values: Floats, alpha: Floats, *, loglik: bool = True
    ) -> Derivatives:
        """ℓ less a constant, its gradient and the information of each of these data sets, at unit dispersion.

        The parameters at these rising `places` (k,) have these `values` (sets, k), and the others are zero. `alpha`
        (sets,) is as in `Fits`. Without `loglik`, ℓ may be left as NaN to save time.
        """

    @abstractmethod
    def profile_deviance(self, row: Floats) -> Callable[[float], float]:
        """The full model's least deviance on a single data set, given row·β, which involves no baseline parameter."""

    def at_boundary(self, mask: Flags) -> tuple[str, ...]:
        """The names of the baseline parameters whose estimates are infinite in a valid fit to the first data set."""
        return ()

    @abstractmethod
    def fit_work(self, rank: float) -> float:
        """About how much work, in the kernels' units, it takes to fit a model of this rank from a neighbour."""

    def step_work(self, rank: float) -> float:
        """About the work that each step of a search adds where Python drives the fits; none if kernels do."""
        return 0.0

    def pearson_scale(self, fits: Fits) -> Floats:
        """(sets,): Pearson's statistic over its degrees of freedom, for one fit to each data set; 1 if it has none."""
        return np.ones(len(self))

    def pearson_statistic(self, fits: Fits) -> tuple[float, float] | None:
        """With its degrees of freedom, for one fit to counts that could be overdispersed; otherwise None."""
        return None

    @property
    def may_be_overdispersed(self) -> bool:
        """Whether the responses are counts whose variance the model ties to their mean."""
        return False

    def overdispersion(self) -> float:
        """ĉ if a single data set's counts vary clearly more than the model allows, and otherwise 1."""
        return 1.0

    def noise_of(self, fits: Fits) -> float:
        """The `dispersion` under which `simulate` varies as a single data set does about this fit."""
        return 0.0

    @property
    def dispersion_from_full_model(self) -> bool:
        """Whether `overdispersion` is the full model's ĉ, which QAIC would find by itself."""
        return False

    # Screening, where the candidates are too many to be fitted together

    def likely_terms(self) -> Flags:
        """(terms,): those that are likely to predict a single data set's response, if the class can screen them."""
        return self.space.smallest(1)[0]

    def clear_terms(self) -> Flags | None:
        """(terms,): the clear predictors, alone or together; None if there are none, or too many to trust."""
        return None

    @property
    def screening_is_costly(self) -> bool:
        """Whether `clear_terms` takes many times as long as a search."""
        return False

    # Other data sets

    @abstractmethod
    def with_weights(self, weights: Floats) -> Self:
        """A single data set with other weights on its rows."""

    def take(self, rows: Ints, counts: Floats) -> Self:
        """These rows of a single data set, each standing for this many observations."""
        raise NotImplementedError

    @abstractmethod
    def with_folds(self, resolution: Resolution, folds: int | Sequence[Any], seed: int) -> Self:
        """A single data set, its observations or `clusters` dealt into `folds`: a number, or a label for each row."""

    @abstractmethod
    def k_fold(self, b: int, masks: Flags) -> Floats:
        """(models,): the mean held-out deviance of an observation of data set b, over its folds."""

    @abstractmethod
    def leave_one_out(self, b: int, masks: Flags) -> Floats:
        """(models,): the mean held-out deviance of an observation of data set b, less a row or cluster at a time."""

    def takeuchi_penalty(self, b: int, masks: Flags) -> Floats:
        """(models,): 2·tr(J⁻¹K), for a class with `ROW_SCORES`."""
        raise NotImplementedError

    def conditional_penalty(self, b: int, masks: Flags) -> Floats:
        """(models,): what the conditional AIC adds to −2ℓ. Without random effects it is AIC's 2k."""
        return 2.0 * (self.added_ranks(masks, np.full(len(masks), b)).sum(axis=1) + self.dispersions)

    @abstractmethod
    def resample(self, sampling: str, random: np.random.Generator, *, whole_rows: bool = False) -> tuple[Self, Self]:
        """A "bootstrap" or "half" sample of a single data set, and the same with no count above the row's own.

        With `whole_rows`, a row's trials stay together. `clusters` are drawn whole.
        """

    @abstractmethod
    def with_traces(self, rows: Self) -> Self:
        """A resample with all the `rows` added at a tiny weight, to settle what it cannot, such as a missing level."""

    @abstractmethod
    def simulate(self, coefficients: Floats, dispersion: float, streams: Sequence[np.random.Generator]) -> Self:
        """New data sets, with folds, on the rows of one from `with_folds`, from (streams, each, parameters)."""

    @abstractmethod
    def divergence(
        self, true: Floats, fitted: Floats, dispersion: float, streams: Sequence[np.random.Generator]
    ) -> Floats:
        """(sets, fits): Kullback and Leibler's, from the `true` coefficients (sets, parameters) to each of the `fitted`
        ones (sets, fits, parameters). Without a closed form it is estimated on a draw from each data set's stream.
        """
