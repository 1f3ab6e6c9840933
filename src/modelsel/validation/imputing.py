"""A procedure that starts by imputing gaps. Each training sample imputes its own, and fills others' without a response.

Imputation uses the response, so a held-out row that was imputed with the rest would carry its response in its terms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from modelsel.arrays import Floats, Ints
from modelsel.data.formula.syntax import column_names
from modelsel.errors import DataError
from modelsel.models.estimates import estimate, shrunken_estimates
from modelsel.models.folding import FOLDS
from modelsel.models.imputation.tables import cluster_labels, with_copies, with_frequencies, without_identifiers
from modelsel.models.imputation.variables import uses_of
from modelsel.models.performance.new_rows import observe_new_rows
from modelsel.models.performance.observed import Observed, Predictions
from modelsel.models.regression import ModelOptions, build_regression
from modelsel.selection.defaults import weighted_for
from modelsel.selection.fit_cache import own_coefficients
from modelsel.selection.select import Settings, apply_method, ready_method
from modelsel.threads import SERIAL, Pool
from modelsel.validation.procedure import Procedure, Tested, Trained

Predictor = Callable[[pd.DataFrame, float | None], pd.DataFrame]

_MOST_IMPUTATIONS = 5  # of a training sample, since the mean over the samples evens out the rest


@dataclass(frozen=True, eq=False)
class ImputingProcedure(Procedure):
    """Its `regression` is that of one completed table, and serves only for the responses.

    Attributes
    ----------
    table : the rows of the regression, with their gaps.
    imputations : how many completed tables each sample makes.
    factors : the columns that the formula makes factors of.
    has_gaps : whether there is anything to impute.
    """

    table: pd.DataFrame
    imputations: int
    factors: tuple[str, ...]
    has_gaps: bool

    most_repeats: ClassVar[int] = 5

    @classmethod
    def of(
        cls, formula: str, data: Any, given: Any, settings: Settings, model: ModelOptions, pool: Pool, bootstrap: bool
    ) -> Self:
        regression = weighted_for(build_regression(formula, data, seed=settings.seed, **model), given)
        rule, pooling = ready_method(regression, given, settings, pool), regression.pooling
        assert pooling is not None
        selection, imputation = apply_method(regression, rule, settings, pool), pooling.imputation
        table = _with_gaps(imputation.frames) if imputation.table is None else imputation.table.iloc[imputation.rows]
        table = without_identifiers(table, regression.design).reset_index(drop=True)
        factors = tuple(name for name, is_factor in imputation.complete.factors.items() if is_factor)
        count = min(len(imputation.frames), _MOST_IMPUTATIONS)
        has_gaps = imputation.table is None or bool(imputation.imputed)
        return cls(
            pooling.first, given, rule, settings, bootstrap, selection, pooling.options, table, count, factors, has_gaps
        )

    @property
    def elimination(self) -> None:
        return None

    @property
    def whole_rows(self) -> bool:
        """The trials of a row share its gaps."""
        return self.regression.problem.clusters is None and self.regression.response.trials is not None

    @property
    def at_once(self) -> int:
        return 1

    def on_own_rows(self, horizon: float | None) -> Tested:
        return Tested(self.observed, self._predict(self.selection.predict, self.observed, self.table, horizon))

    def on_table(self, table: pd.DataFrame, horizon: float | None) -> Tested:
        observed, places = observe_new_rows(
            self.regression, self.regression.problem.space.smallest(1)[0], table, self.model
        )
        return Tested(observed, self._predict(self.selection.predict, observed, table.iloc[places], horizon))

    def train(self, copies: Floats, random: np.random.Generator, horizon: float | None = None) -> Trained:
        (own,) = copies
        counts = np.bincount(self.observed.rows, own, len(self.table)).astype(float)
        try:
            predictor, size, failed = self._fit(self._sample(counts), int(random.integers(2**62)))
        except DataError as error:
            raise DataError(f"In a training sample: {error}") from error
        predictions = self._predict(predictor, self.observed, self._known_levels(np.flatnonzero(counts)), horizon)
        return Trained(predictions, np.array([size]), np.array([failed]))

    def _fit(self, sample: pd.DataFrame, seed: int) -> tuple[Predictor, int, bool]:
        """The chosen model's predictor, its number of free terms, and whether the method failed."""
        built = build_regression(self.selection.formula, sample, seed=seed, **self.model | {"impute": self.imputations})
        regression = weighted_for(built, self.given)
        rule, problem = (
            ready_method(regression, self.given, replace(self.settings, seed=seed), SERIAL),
            regression.problem,
        )
        if rule.resolution:
            problem = problem.with_folds(rule.resolution, FOLDS, seed)
        choice = replace(self, regression=regression)._choose(problem, rule)
        mask, failed = choice.masks[0], bool(np.any(choice.failed))
        own = None if failed else own_coefficients(rule, choice, self.settings.shrunken)
        estimates = estimate(regression, mask) if own is None else shrunken_estimates(regression, mask, own[0])[0]
        return estimates.predictor, len(regression.names(mask)) - len(regression.forced), failed

    def _sample(self, counts: Floats) -> pd.DataFrame:
        """The table with so many observations of each row."""
        if (frequencies := self.model.get("frequencies")) is not None:
            return with_frequencies(self.table[counts > 0], frequencies, counts[counts > 0])
        copies = np.rint(counts / self.regression.problem.counts).astype(int)
        return with_copies(self.table, copies, cluster_labels(self.regression))

    def _known_levels(self, rows: Ints) -> pd.DataFrame:
        """The table with a gap in place of each level that these rows lack."""
        columns = {name: self.table[name] for name in self.factors}
        return self.table.assign(**{name: own.where(own.isin(own.iloc[rows])) for name, own in columns.items()})

    def _predict(
        self, predictor: Predictor, observed: Observed, rows: pd.DataFrame, horizon: float | None
    ) -> Predictions:
        if self.regression.design.groupings:  # Without its groups' labels, a row is one of a new group.
            nodes = [node for coding in self.regression.design.encoder.groups for node in coding.nodes]
            labels = {name for node in nodes for name in column_names(node)}
            rows = rows.drop(columns=list(labels - uses_of(self.regression.design, []).keys()), errors="ignore")
        predicted = predictor(rows, None).to_numpy()
        if observed.problem.least_squares:
            predicted = predicted - self.regression.design.encoder.encode(rows, ())[1][:, None]
        return observed.from_expected(predicted, None if horizon is None else 1 - predictor(rows, horizon).to_numpy())


def _with_gaps(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The table behind some completed frames: it has a gap wherever they differ."""
    first, *others = (frame.reset_index(drop=True) for frame in frames)
    values = first.astype(object)
    return first.where(np.logical_and.reduce([values.eq(other[first.columns].astype(object)) for other in others]))
