"""Run the checks when they are first asked for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelsel.checking.check import Check
from modelsel.models.regression import Regression
from modelsel.threads import lazy, thread_pool


class Checks(NamedTuple):
    """The checks that apply, by name, and the model that they are of, in words."""

    by_name: dict[str, Check]
    model: str

    @property
    def failed(self) -> dict[str, Check]:
        return {name: check for name, check in self.by_name.items() if not check.passed}


class Checker:
    """Holds a result's data until its checks are wanted. A pickle has the checks, and none of the rows.

    Parameters
    ----------
    terms : those that the result reports.
    quasi_option : the verb's way to allow for overdispersion; empty if its method has done so.
    """

    def __init__(self, regression: Regression, terms: Sequence[str], quasi_option: str) -> None:
        self._regression, self._terms, self._quasi_option = regression, terms, quasi_option

    @lazy
    def checks(self) -> Checks:
        with thread_pool(1):
            return self._run()

    def _run(self) -> Checks:
        # SciPy's splines and ranks take a while to load, and an unprinted result has no need of them.
        from modelsel.checking import clustering, counts, fitted, hazards, influence, linearity, residuals, variance

        regression, pooling = self._regression, self._regression.pooling
        imputed = len(regression.problem.completed) > 1
        if pooling:
            regression = replace(pooling.first, problem=regression.problem.completed[0])
        reported = regression.mask_of(self._terms)
        fit = residuals.fit_to_check(regression, fitted.checked_terms(regression.problem, reported))
        model = "the model with all the terms"
        if not fit.mask.all():
            model = "the chosen model" if np.array_equal(fit.mask, reported) else "a model of the clearest terms"
        if imputed:
            model += ", on the first completed table,"
        if not fit.has_residuals:
            return Checks({}, model)
        found = {
            "linearity": linearity.linearity(fit),
            "variance": variance.variance(fit),
            "dispersion": counts.dispersion(fit, self._quasi_option),
            "zeros": counts.zeros(fit),
            "clustering": clustering.clustering(fit, regression.positions(reported)),
            "influence": influence.influence(fit, self._regression.given_table.index),
            "proportional_hazards": hazards.proportional_hazards(fit),
        }
        return Checks({name: check for name, check in found.items() if check is not None}, model)

    def __getstate__(self) -> dict[str, Any]:
        return {"checks": self.checks}
