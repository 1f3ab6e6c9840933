"""Cox's model as a model class."""

from typing import Self

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.kernels.lasso import PENALTIES
from modelsel.models.cox import kernels
from modelsel.models.cox.hazard import BaselineHazard
from modelsel.models.cox.lasso import LassoPath, added_loglik, cross_validate
from modelsel.models.cox.response import check_survival
from modelsel.models.cox.risk_sets import RiskSets, Weights, new_workspace, risk_sets, weigh
from modelsel.models.cox.simulation import Simulator
from modelsel.models.interface import Covariates, Derivatives, Model
from modelsel.threads import lazy


class Cox(Model):
    """Proportional hazards, fitted by the partial likelihood with Efron's ties, as in R's coxph.

    The outcome has `events`, and may have `starts`. The first auxiliary covariate, if any, numbers the strata from 0.
    """

    name = "cox"
    title = "Cox regression"
    ratio = "hazard ratio"
    prediction_scale = "log"
    response_kinds = ("survival",)
    partial_likelihood = True
    assumption = (
        "The hazards are proportional: each term multiplies the hazard by the same factor at all times. Given the "
        "terms, censoring says nothing about the risk."
    )

    def check(self) -> None:
        check_survival(self.outcome)

    @property
    def baseline(self) -> tuple[str, ...]:
        return ()

    @property
    def contrasts(self) -> Floats:
        """(columns, any): the columns' differences between rows that share risk sets, which are all that a fit sees.

        The rank of some columns here is their number of parameters. One that is constant within strata is zero.
        """
        return self._sorted.x

    @lazy
    def sensitivities(self) -> Floats:
        largest = np.abs(self.contrasts).max(axis=1, initial=0)
        return np.where(largest > 0, largest, 1.0)

    def derivatives(self, places: Ints, values: Floats) -> Derivatives:
        models, k = places.shape
        result = Derivatives(np.zeros(models), np.zeros((models, k)), np.zeros((models, k, k)))
        places, values = np.ascontiguousarray(places, np.int64), np.ascontiguousarray(values, float)
        work = new_workspace(self._sets, k)
        kernels.derivatives(
            self._sets, self._weights, self._sorted.x, self._sorted.offset, places, values, work, *result
        )
        return result

    def log_densities(self, parameters: Floats) -> Floats:
        """(models, rows): an event's term of the partial likelihood, plus the row's martingale residual.

        The residuals sum to zero. With them, the gradient of a row's part is its score residual.
        """
        sets, weights, work = self._sets, self._weights, new_workspace(self._sets)
        parts = np.zeros((len(parameters), len(self._events)))
        for part, eta in zip(parts, self.linear_predictors(parameters, self._sorted)[:, 0], strict=True):
            work.eta[:] = eta
            kernels.evaluate(sets, weights, work)
            own = eta - work.levels - (work.logs / weights.ties)[sets.latest]
            part[sets.rows] = (weights.events * own + work.residuals) / weights.rows
        return parts

    def log_score(self, parameters: Floats, held_out: Ints) -> Floats:
        """(models,): what some rows add to the partial likelihood of the others (Verweij and van Houwelingen 1993)."""
        used = np.ones(len(self._events))
        used[held_out] = 0
        eta = self.linear_predictors(parameters, self._sorted)[:, 0]
        return added_loglik(self._sets, self._weights, weigh(self._sets, self.outcome, used), eta)

    def lasso_path(
        self, widths: Ints, folds: Ints, factors: Floats | None = None, mixing: float = 1.0, steps: int = PENALTIES
    ) -> LassoPath:
        """The cross-validated path of the lasso, the elastic net or ridge, as by R's cv.glmnet.

        Parameters
        ----------
        widths : (terms,), the terms' numbers of columns. Term 0 has the forced columns, if any, and no penalty.
        folds : (rows,), numbered from 0.
        factors : (terms,), which multiply each term's penalty of √df. A term with an infinite one stays out.
        mixing : the lasso's share of the penalty. The rest is ridge's.
        steps : the most penalties. With more than 100 the path goes on by the same ratio, and does not end early.
        """
        factors = np.ones(len(widths)) if factors is None else factors
        return cross_validate(self.outcome, self.covariates, self._sets, widths, folds, factors, mixing, steps)

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows, 1): the hazard, relative to a row of the same stratum with mean covariates and no offset."""
        with np.errstate(over="ignore"):
            return np.exp(self.linear_predictors(parameters, covariates)).mT

    def baseline_hazard(self, parameters: Floats) -> BaselineHazard:
        """What a result keeps in order to give survival curves."""
        eta = self.linear_predictors(parameters, self.covariates)[:, 0]
        return BaselineHazard.of(self.outcome, self._strata, self._sets, self._weights, eta)

    def survival(self, parameters: Floats, covariates: Covariates, times: object) -> Floats:
        """(models, rows, times): the chance of no event up to and including each time, at any rows."""
        eta = self.linear_predictors(parameters, covariates)[:, 0]
        return self.baseline_hazard(parameters).survival(eta, covariates.auxiliary, times)

    def survival_variance(self, parameters: Floats, covariates: Covariates, times: object) -> Floats:
        """(models, rows, times): the variance of `survival` that is due to the baseline hazard (Tsiatis 1981)."""
        hazard, eta = self.baseline_hazard(parameters), self.linear_predictors(parameters, covariates)[:, 0]
        ended = self._events > 0
        places = hazard.passed(self._strata[ended], self.outcome.values[ended]) - 1
        events = np.bincount(places, self.outcome.weights[ended], len(hazard.times))
        squares = hazard._replace(log_jumps=2 * hazard.log_jumps - np.log(events))
        log_variance = squares.log_cumulative(2 * eta, covariates.auxiliary, times)
        with np.errstate(over="ignore"):
            return np.exp(log_variance - 2 * np.exp(hazard.log_cumulative(eta, covariates.auxiliary, times)))

    def simulate(self, parameters: Floats, random: np.random.Generator) -> Self:
        """A response with the observed censoring. A row that stands for several observations becomes as many rows."""
        if (self.outcome.counts != 1).any():
            return self._repeated.simulate(parameters, random)
        eta = self.linear_predictors(np.atleast_2d(parameters), self.covariates)[0, 0]
        return type(self)(self._simulator.draw(eta, random), self.covariates, self.auxiliary_names)

    @property
    def _events(self) -> Floats:
        assert self.outcome.events is not None
        return self.outcome.events

    @lazy
    def _strata(self) -> Ints:
        auxiliary = self.covariates.auxiliary
        return auxiliary[0].astype(np.int64) if len(auxiliary) else np.zeros(len(self._events), np.int64)

    @lazy
    def _sets(self) -> RiskSets:
        return risk_sets(self.outcome, self._strata)

    @lazy
    def _weights(self) -> Weights:
        return weigh(self._sets, self.outcome)

    @lazy
    def _sorted(self) -> Covariates:
        """The rows of the risk sets. Each is measured from the first of its run, which changes no likelihood."""
        covariates, places = self.covariates.take(self._sets.rows), np.arange(len(self._sets.rows))
        firsts = np.maximum.accumulate(np.where(self._sets.goes_on, 0, places))
        x, offset = covariates.x - np.take(covariates.x, firsts, axis=1), covariates.offset - covariates.offset[firsts]
        return covariates._replace(x=x, offset=offset)

    @lazy
    def _simulator(self) -> Simulator:
        return Simulator(self.outcome, self._strata)

    @lazy
    def _repeated(self) -> Self:
        rows = np.repeat(np.arange(len(self._events)), np.ceil(self.outcome.counts).astype(int))
        return self.take(rows, np.ones(len(rows)))
