"""`select` as a feature selector, a regressor and a classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

import modelsel as ms
from modelsel.shared_options import FAMILY, SEED, documented
from modelsel.sklearn.adapter import Adapter, column_types
from modelsel.sklearn.predicting import Classifier, Regressor


class _Selecting(Adapter):
    def __init__(
        self,
        method: str | float | None = None,
        *,
        family: str = FAMILY,
        keep: Any = None,
        groups: Any = None,
        loss: Any = None,
        max_terms: int | None = None,
        seed: int = SEED,
        workers: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.family = family
        self.keep = keep
        self.groups = groups
        self.loss = loss
        self.max_terms = max_terms
        self.seed = seed
        self.workers = workers
        self.options = options

    def _select(self, frame: pd.DataFrame, y: np.ndarray, weights: Any, family: str) -> None:
        self.selection_ = self._apply(ms.select, frame, y, weights, method=self.method, loss=self.loss, family=family)
        self.support_ = self._names.isin(self.selection_.terms)

    def _estimate(self, frame: pd.DataFrame, y: np.ndarray, weights: Any, family: str) -> np.ndarray:
        self._select(frame, y, weights, family)
        estimates = self.selection_.coefficients["estimate"]
        return estimates.reindex(["Intercept", *self.selection_.columns]).fillna(0).to_numpy()

    def _predictions(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.selection_.predict(frame)


@documented
class Selector(SelectorMixin, _Selecting):
    """Keep the features that a selection method chooses.

    Parameters
    ----------
    method : str or float, optional
        Any method of `modelsel.select`, registered ones included. The default is that of `select`.
    family : str
        By default binomial if y has two values, which may be text, and otherwise Gaussian.
    keep : list of names or positions, optional
        Features that are always kept.
    groups : list of lists of features, or a label for each feature, optional
        Features that enter or leave together, such as the indicators of one factor.
    options : dict, optional
        Any other options of `modelsel.select`.

    Attributes
    ----------
    selection_ : Selection
    support_ : (features,) bool array
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None, sampling_weights: Any = None) -> Self:
        """Choose among the columns of X. Whole weights count rows, and any others are precision weights."""
        frame = self._with_design(self._features(X, fitting=True), cluster, sampling_weights)
        self._select(frame, self._labels(y), sample_weight, self.family)
        return self

    def transform(self, X: Any) -> Any:
        """The chosen columns of X."""
        # scikit-learn looks at a frame's types one column at a time, which takes longer than a fit if there are many.
        plain = column_types(X) == {np.dtype(np.float64)} and len(X) and self._get_support_mask().any()
        if not (plain and np.isfinite(values := X.to_numpy()).all()):
            return super().transform(X)
        self._check_names(X, fitting=False)
        return values[:, self.support_]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SelectionRegressor(_Selecting, Regressor):
    """Predict by the regression that a method of `modelsel.select` gives, such as "bayes" or "blend".

    The parameters are those of `Selector`, and `family` is Gaussian by default.

    Attributes
    ----------
    selection_ : Selection
    support_ : (features,) bool array
    intercept_, coef_ : the coefficients of ``selection_.columns``, which are zero for a feature that is left out.
    """


class SelectionClassifier(_Selecting, Classifier):
    """Predict one of two classes by the logistic regression that a method of `modelsel.select` gives.

    The parameters and attributes are those of `SelectionRegressor`, and `family` may be "probit" or "cloglog".
    The event is the second of `classes_`.
    """
