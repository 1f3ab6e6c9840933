"""`average` as a regressor and as a classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

import modelsel as ms
from modelsel.data.cells import UNNAMED
from modelsel.errors import DataError, listing
from modelsel.sklearn.adapter import Adapter, checked_weights


class _Averaging(Adapter):
    def __init__(
        self,
        by: str | float | None = None,
        *,
        family: str = "auto",
        keep: Any = None,
        groups: Any = None,
        max_terms: int | None = None,
        seed: int = 0,
        workers: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.by = by
        self.family = family
        self.keep = keep
        self.groups = groups
        self.max_terms = max_terms
        self.seed = seed
        self.workers = workers
        self.options = options

    def _average(self, frame: pd.DataFrame, y: np.ndarray, weights: Any, usual_family: str) -> Self:
        family = usual_family if self.family == "auto" else self.family
        self.average_ = self._apply(ms.average, frame, y, weights, by=self.by, family=family)
        self.inclusion_ = self.average_.inclusion.reindex(self._names, fill_value=0.0).to_numpy()
        estimates = self.average_.coefficients["estimate"].to_numpy()
        self.intercept_, self.coef_ = estimates[0], estimates[1:]
        return self

    def _mean(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = self._features(X, fitting=False)
        if self._names[0] in UNNAMED:
            self._put_first(frame, 0.0)
        return self.average_.predict(frame, intervals=False)["estimate"].to_numpy(copy=True)


class AveragingRegressor(RegressorMixin, _Averaging):
    """Predict by the average of the regressions on all subsets of the features.

    Parameters
    ----------
    by : str or float, optional
        A criterion, a prior or "stacking", as for `modelsel.average`. By default "bic", or "ebic" for wide data.
    family : str
        Gaussian by default; "poisson", "negative-binomial" or "gamma".
    keep, groups, max_terms, seed, workers
        As for `Selector`.
    options : dict, optional
        Any other options of `modelsel.average`, such as ``{"g": 72}``.

    Attributes
    ----------
    average_ : Average
    inclusion_ : (features,) array
    intercept_, coef_ : the averaged coefficients, in the order of ``average_.coefficients``.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weigh the models. Whole weights count rows, and any others are precision weights."""
        return self._average(self._features(X, fitting=True), self._labels(y), sample_weight, "gaussian")

    def predict(self, X: Any) -> np.ndarray:
        """The averaged mean response."""
        return self._mean(X)


class AveragingClassifier(ClassifierMixin, _Averaging):
    """Predict one of two classes by the average of the logistic regressions on all subsets of the features.

    The parameters and attributes are those of `AveragingRegressor`, and `family` may be "probit" or "cloglog".
    The event is the second of `classes_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weigh the models. Whole weights count rows, and any others multiply their log-likelihoods."""
        frame, labels = self._features(X, fitting=True), self._labels(y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) > 2:
            raise DataError(f"Only binary classification is supported, and y has {listing(self.classes_)}.")
        check_consistent_length(frame.index, codes)
        weights = checked_weights(1 if sample_weight is None else sample_weight, len(codes))
        if np.ptp(codes[weights > 0]) == 0:
            raise DataError("y has only one class, so there is nothing to tell apart.")
        self._average(*_distinct_rows(frame, codes, weights), "binomial")
        self.intercept_, self.coef_ = np.atleast_1d(self.intercept_), self.coef_[None]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, 2): the averaged probability of each of `classes_`."""
        event = np.clip(self._mean(X), 0, 1)
        return np.column_stack([1 - event, event])

    def predict(self, X: Any) -> np.ndarray:
        """The more probable class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _distinct_rows(frame: pd.DataFrame, y: np.ndarray, weights: np.ndarray) -> tuple[pd.DataFrame, np.ndarray, Any]:
    """Each distinct row once, with its count, in an order that depends only on the values.

    Where a sample of models stands for the space, rounding decides which they are. scikit-learn wants the very
    same fit from repeated rows as from whole weights, and so both are brought to one form.
    """
    if (weights % 1).any():
        return frame, y, weights
    rows = np.flatnonzero(weights)
    keys = 2 * pd.util.hash_pandas_object(frame, index=False).to_numpy() + y.astype(np.uint64)
    _, first, same = np.unique(keys[rows], return_index=True, return_inverse=True)
    return frame.take(rows[first]), y[rows[first]], np.bincount(same, weights[rows])
