"""From scikit-learn's X, y and sample weights to a verb's formula, table and options."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from modelsel import options
from modelsel.data import as_frame
from modelsel.errors import DataError, OptionError, suggestion


class Adapter(BaseEstimator):
    """What the estimators share. Each feature is one term, and one of text or categories is a factor."""

    family: str
    keep: Any
    groups: Any
    max_terms: int | None
    seed: int
    workers: int | None
    options: Mapping[str, Any] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", (f"x{i}" for i in range(self.n_features_in_))))

    def _features(self, X: Any, *, fitting: bool) -> pd.DataFrame:
        """X, checked as scikit-learn checks it, as a frame under the features' names."""
        if _has_factors(X):
            validate_data(self, X, skip_check_array=True, reset=fitting)
            frame = as_frame(X).set_axis(self._names(), axis=1).reset_index(drop=True)
            if len(gappy := frame.columns[frame.isna().any()]):
                raise DataError(f"X has a missing value (NaN) in {gappy[0]!r}. Impute it, or drop its row.")
        else:
            values = validate_data(self, X, dtype=np.float64, reset=fitting, ensure_min_samples=1 + fitting)
            frame = pd.DataFrame(values, columns=self._names(), copy=False)
        # The response's column comes first, where a feature without a name would be taken for row labels.
        frame.insert(0, self._unused("y"), 0.0)
        return frame

    def _labels(self, y: Any) -> np.ndarray:
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        if pd.isna(labels).any():
            raise DataError("y has a missing value. Drop its row.")
        return labels

    def _apply(self, verb: Callable[..., Any], frame: pd.DataFrame, y: np.ndarray, weights: Any, **own: Any) -> Any:
        """Run a verb on the frame from `_features`. Options that are None are left to the verb's defaults."""
        check_consistent_length(frame, y)
        response = self._unused("y")
        frame[response] = y
        settings = {
            "family": self.family,
            "keep": [self._name(feature) for feature in options.several(self.keep)],
            "max_terms": self.max_terms,
            "seed": self.seed,
            "workers": self.workers,
            **own,
        }
        settings = {name: value for name, value in settings.items() if value is not None} | dict(self.options or {})
        for name in settings.keys() & {"weights", "frequencies"}:
            raise OptionError(f"Give {name} as the sample_weight of fit, and not in options.")
        if links := self._links():
            others = settings.get("require", [])
            settings["require"] = links + (
                [(name, *options.several(needs)) for name, needs in others.items()]
                if isinstance(others, Mapping)
                else list(others)
            )
        if weights is not None:
            column, values = self._unused("sample_weight"), checked_weights(weights, len(y))
            frame[column], settings["weights" if (values % 1).any() else "frequencies"] = values, column
        return verb(f"{response} ~ .", frame, **settings)

    def _links(self) -> list[tuple[str, str]]:
        """Each member of a group requires the next, in a ring, which makes them move as one."""
        given = list(self.groups.values()) if isinstance(self.groups, Mapping) else options.several(self.groups)
        if given and all(np.ndim(label) == 0 for label in given):
            if len(given) != self.n_features_in_:
                raise OptionError(
                    f"groups must be lists of features, or a label for each of the {self.n_features_in_} features."
                )
            given = list(pd.Series(self._names()).groupby(np.asarray(given)).agg(list))
        groups = [list(dict.fromkeys(map(self._name, options.several(group)))) for group in given]
        return [(group[i - 1], name) for group in groups if len(group) > 1 for i, name in enumerate(group)]

    def _name(self, feature: Any) -> str:
        names = self._names()
        if isinstance(feature, numbers.Integral) and not isinstance(feature, bool) and 0 <= int(feature) < len(names):
            return names[int(feature)]
        if not isinstance(feature, str) or feature not in names:
            raise OptionError(f"{feature!r} is no feature's name or position. {suggestion(feature, names)}")
        return feature

    def _unused(self, name: str) -> str:
        while name in getattr(self, "feature_names_in_", ()):
            name += "_"
        return name


def _has_factors(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return not all(map(pd.api.types.is_numeric_dtype, X.dtypes))
    return type(X).__module__.startswith("polars") and not all(dtype.is_numeric() for dtype in X.dtypes)


def checked_weights(weights: Any, rows: int) -> np.ndarray:
    given = np.full(rows, weights) if isinstance(weights, numbers.Real) else weights
    values = check_array(given, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight")
    if values.shape != (rows,):
        raise DataError(f"sample_weight must have one number for each of the {rows:,} rows, not shape {values.shape}.")
    if not values.any():
        raise DataError("Every sample weight is zero. At least one must be a non-zero number.")
    return values
