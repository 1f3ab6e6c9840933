"""What the regressors share, and what the classifiers share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from modelsel.data.reading.cells import UNNAMED
from modelsel.errors import DataError, listing
from modelsel.sklearn.adapter import Adapter, checked_weights


class _Predicting(Adapter, ABC):
    @abstractmethod
    def _estimate(self, frame: pd.DataFrame, y: np.ndarray, weights: Any, family: str) -> np.ndarray:
        """Run the verb and keep its result. Return the intercept and the coefficient of every column."""

    @abstractmethod
    def _predictions(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What the result predicts for these rows."""

    def _family_or(self, usual: str) -> str:
        return usual if self.family == "auto" else self.family

    def _mean(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = self._features(X, fitting=False)
        if self._names[0] in UNNAMED:
            self._put_first(frame, 0.0)
        return self._predictions(frame)["estimate"].to_numpy(copy=True)


class Regressor(RegressorMixin, _Predicting):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None, sampling_weights: Any = None) -> Self:
        """Whole weights count rows, and any others are precision weights."""
        frame, values = self._with_design(self._features(X, fitting=True), cluster, sampling_weights), self._labels(y)
        estimates = self._estimate(frame, values, sample_weight, self._family_or("gaussian"))
        self.intercept_, self.coef_ = estimates[0], estimates[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean response."""
        return self._mean(X)


class Classifier(ClassifierMixin, _Predicting):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None, sampling_weights: Any = None) -> Self:
        """Whole weights count rows, and any others multiply their log-likelihoods."""
        frame, labels = self._with_design(self._features(X, fitting=True), cluster, sampling_weights), self._labels(y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) > 2:
            raise DataError(f"Only binary classification is supported, and y has {listing(self.classes_)}.")
        check_consistent_length(frame.index, codes)
        weights = checked_weights(1 if sample_weight is None else sample_weight, len(codes))
        if np.ptp(codes[weights > 0]) == 0:
            raise DataError("y has only one class, so there is nothing to tell apart.")
        estimates = self._estimate(
            frame, codes, None if sample_weight is None else weights, self._family_or("binomial")
        )
        self.intercept_, self.coef_ = estimates[:1], estimates[None, 1:]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, 2): the probability of each of `classes_`."""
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
