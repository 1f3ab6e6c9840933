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
from modelsel.data.spellings import match, name_key
from modelsel.errors import DataError, OptionError, suggestion

_DESIGN = ("cluster", "sampling_weights")


class Adapter(BaseEstimator):
    """What the estimators share. Each feature is one term, and one of text or categories is a factor."""

    family: str
    keep: Any
    groups: Any
    max_terms: int | None
    seed: int
    workers: int | None
    options: Mapping[str, Any] | None
    _names: pd.Index

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _features(self, X: Any, *, fitting: bool) -> pd.DataFrame:
        """X, checked as scikit-learn checks it, as a frame under the features' names."""
        checks = {"dtype": np.float64, "ensure_min_samples": 1 + fitting}
        types = column_types(X)
        if types and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in types):
            # scikit-learn looks at a frame's types one column at a time, and at an array's once.
            self._check_names(X, fitting=fitting)
            frame = _wrapped(check_array(X.to_numpy(np.float64), estimator=self, input_name="X", **checks))
        elif all(map(_is_numeric, types)):
            frame = _wrapped(validate_data(self, X, reset=fitting, **checks))
        else:
            self._check_names(X, fitting=fitting)
            frame = _with_factors(X)
        if fitting:
            given = getattr(self, "feature_names_in_", None)
            self._names = pd.Index([f"x{i}" for i in range(frame.shape[1])] if given is None else given, dtype=object)
        frame.columns = self._names
        return frame

    def _check_names(self, X: Any, *, fitting: bool) -> None:
        if isinstance(X, pd.DataFrame):  # scikit-learn goes through the names one by one, which is slow in Arrow.
            X = pd.DataFrame(np.empty((0, X.shape[1])), columns=pd.Index(X.columns.to_numpy(), dtype=object))
        validate_data(self, X, skip_check_array=True, reset=fitting)

    def _labels(self, y: Any) -> np.ndarray:
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        if pd.isna(labels).any():
            raise DataError("y has a missing value. Drop its row.")
        return labels

    def _apply(self, verb: Callable[..., Any], frame: pd.DataFrame, y: np.ndarray, weights: Any, **own: Any) -> Any:
        """Run a verb on the frame from `_features`. Options that are None are left to the verb's defaults."""
        check_consistent_length(frame.index, y)
        response = self._put_first(frame, y)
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
        settings |= {name: self._unused(name) for name in _DESIGN if self._unused(name) in frame}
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

    def _with_design(self, frame: pd.DataFrame, cluster: Any, sampling_weights: Any) -> pd.DataFrame:
        """The frame from `_features`, with any labels of clusters and survey weights where `_apply` finds them."""
        for name, values in zip(_DESIGN, (cluster, sampling_weights), strict=True):
            if values is not None:
                if np.shape(values) != (len(frame),) or pd.isna(np.asarray(values)).any():
                    raise DataError(f"{name} must have a value for each of the {len(frame):,} rows.")
                frame[self._unused(name)] = np.asarray(values)
        return frame

    def _put_first(self, frame: pd.DataFrame, y: Any) -> str:
        """Add the response where a feature without a name would be taken for row labels, and give its name."""
        frame.insert(0, name := self._unused("y"), y)
        return name

    def _links(self) -> list[tuple[str, str]]:
        """Each member of a group requires the next, in a ring, which makes them move as one."""
        given = list(self.groups.values()) if isinstance(self.groups, Mapping) else options.several(self.groups)
        if given and all(np.ndim(label) == 0 for label in given):
            if len(given) != self.n_features_in_:
                raise OptionError(
                    f"groups must be lists of features, or a label for each of the {self.n_features_in_} features."
                )
            given = list(pd.Series(self._names).groupby(np.asarray(given)).agg(list))
        groups = [list(dict.fromkeys(map(self._name, options.several(group)))) for group in given]
        return [(group[i - 1], name) for group in groups if len(group) > 1 for i, name in enumerate(group)]

    def _name(self, feature: Any) -> str:
        names = self._names
        if isinstance(feature, numbers.Integral) and not isinstance(feature, bool) and 0 <= int(feature) < len(names):
            return str(names[int(feature)])
        if isinstance(feature, str):
            feature = match([feature], names, name_key).get(feature, feature)
        if not isinstance(feature, str) or feature not in names:
            raise OptionError(f"{feature!r} is no feature's name or position. {suggestion(feature, names)}")
        return feature

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "_"
        return name


def column_types(X: Any) -> set[Any]:
    """The types in a pandas or polars frame. An array has none."""
    if isinstance(X, pd.DataFrame):
        return set(X.dtypes.tolist())
    return set(X.dtypes) if type(X).__module__.startswith("polars") and hasattr(X, "dtypes") else set()


def _is_numeric(dtype: Any) -> bool:
    return bool(dtype.is_numeric() if hasattr(dtype, "is_numeric") else pd.api.types.is_numeric_dtype(dtype))


def _wrapped(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, copy=False)


def _with_factors(X: Any) -> pd.DataFrame:
    # A polars frame is renamed so that a first feature without a name is not taken for row labels.
    frame = X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else as_frame(X.rename("_{}".format))
    if (gappy := frame.isna().any().to_numpy()).any():
        raise DataError(f"X has a missing value (NaN) in {X.columns[gappy.argmax()]!r}. Impute it, or drop its row.")
    return frame


def checked_weights(weights: Any, rows: int) -> np.ndarray:
    given = np.full(rows, weights) if isinstance(weights, numbers.Real) else weights
    values = check_array(given, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight")
    if values.shape != (rows,):
        raise DataError(f"sample_weight must have one number for each of the {rows:,} rows, not shape {values.shape}.")
    if not values.any():
        raise DataError("Every sample weight is zero. At least one must be a non-zero number.")
    return values
