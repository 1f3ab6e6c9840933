"""One model's estimates on each imputation, combined by Rubin's rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats
from modelsel.data import as_frame
from modelsel.models.estimates import glm
from modelsel.models.fits import Estimates
from modelsel.models.imputation.new_rows import Completer
from modelsel.models.pooling.components import pool_components
from modelsel.models.pooling.rules import rubin
from modelsel.models.problem import Fits
from modelsel.models.regression import Regression


@dataclass(frozen=True, eq=False)
class Predictor:
    """The mean of the imputations' predictions, each on its own completion of the new rows."""

    predictors: Sequence[Callable[[Any, Any], pd.DataFrame]]
    complete: Completer

    def __call__(self, new: Any, times: Any = None) -> pd.DataFrame:
        frames = self.complete(as_frame(new), len(self.predictors))
        each = [predict(frame, times) for predict, frame in zip(self.predictors, frames, strict=True)]
        return pd.DataFrame(np.mean(each, axis=0), each[0].index, each[0].columns)


def estimate(regression: Regression, mask: Flags, single: Callable[[Regression, Flags], Estimates]) -> Estimates:
    """`single` estimates a model on one table. The coefficients gain `fmi`, their share of missing information."""
    pooling, names = regression.pooling, regression.names(mask)
    assert pooling is not None
    if len(regression.problem.completed) == 1:
        found = single(replace(regression, pooling=None), mask)
        return found._replace(coefficients=found.coefficients.assign(fmi=0 * found.coefficients["se"]))
    each = [
        single(replace(own, problem=problem), own.mask_of(names))
        for own, problem in pooling.regressions(regression.problem.weights)
    ]
    first = each[0]
    tables = [one.coefficients.reindex(first.coefficients.index) for one in each]
    columns = dict(
        zip(first.coefficients, np.transpose([table.to_numpy(float) for table in tables], (2, 0, 1)), strict=True)
    )
    residual_df = max(regression.problem.nobs[0] - np.isfinite(columns["estimate"][0]).sum(), 1)
    pooled = rubin(columns["estimate"], columns["se"], columns["df"].mean(axis=0) if "df" in columns else residual_df)
    changed = {name: values for name, values in pooled._asdict().items() if name != "df" or name in columns}
    return first._replace(
        coefficients=first.coefficients.assign(**changed),
        predictor=_predictor(regression, [one.predictor for one in each]),
        separated=any(one.separated for one in each),
        dispersion=float(np.mean([one.dispersion for one in each])),
        components=first.components and pool_components([one.components for one in each if one.components]),
    )


def _predictor(regression: Regression, each: Sequence[Callable[[Any, Any], pd.DataFrame]]) -> Callable[..., Any]:
    """That of the pooled coefficients for a generalised linear model. Other classes need each imputation's baseline."""
    assert regression.pooling is not None
    linear = [one for one in each if isinstance(one, glm.Predictor)]
    if not linear:
        return Predictor(each, regression.pooling.imputation.complete)
    level = np.mean([one.level + (linear[0].centre - one.centre) @ one.slopes for one in linear])
    slopes = np.mean([one.slopes for one in linear], axis=0)
    return replace(linear[0], encoder=regression.design.encoder, level=float(level), slopes=slopes)


def shrunken_estimates(
    regression: Regression,
    mask: Flags,
    coefficients: Floats,
    single: Callable[[Regression, Flags, Floats], tuple[Estimates, Fits]],
) -> tuple[Estimates, Fits]:
    """A method's own coefficients, which the imputations share, and the mean of the fits that they make."""
    assert regression.pooling is not None
    first = replace(regression.pooling.first, design=regression.design, auxiliary=regression.auxiliary)
    parts = regression.problem.completed
    each = [single(replace(first, problem=part), mask, coefficients) for part in parts]
    (found, fits), dispersion = each[0], float(np.mean([one.dispersion for one, _ in each]))
    if len(parts) > 1:
        fits = fits._replace(deviance=np.mean([parts[0].as_deviance(own.deviance) for _, own in each], axis=0))
    return found._replace(coefficients=found.coefficients.assign(fmi=np.nan), dispersion=dispersion), fits
