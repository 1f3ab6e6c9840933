"""The batched Newton's method, on classes that give only their log densities."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, log_expit

from modelsel.models.interface import Covariates, Model, Outcome
from modelsel.models.newton import CONVERGED, MONOTONE, firth, maximise


class Logistic(Model):
    def log_densities(self, parameters):
        eta = parameters[:, :1] + self.linear_predictors(parameters, self.covariates)[:, 0]
        return log_expit((2 * self.outcome.values - 1) * eta)

    def predict(self, parameters, covariates):
        return expit(parameters[:, :1, None] + self.linear_predictors(parameters, covariates).mT)


def logistic(x, y):
    x, n = np.atleast_2d(x).astype(float), len(y)
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    outcome = Outcome("y", np.asarray(y, float), (), np.ones(n), np.ones(n), range(n))
    return Logistic(outcome, Covariates(x, np.zeros(n), np.empty((0, n))))


@pytest.fixture
def model():
    random = np.random.default_rng(1)
    x = random.normal(size=(3, 200))
    return logistic(x, random.random(200) < expit(x[0] - x[2]))


PLACES = np.array([[0, 1, 2, 3], [0, 2, -1, -1], [0, -1, -1, -1], [0, 1, 3, -1]])


@pytest.mark.parametrize("start", [None, 0.1, 40.0, np.nan])
def test_models_of_differing_size_reach_their_maxima_from_any_start(model, start):
    fits = maximise(model, PLACES, None if start is None else np.full(PLACES.shape, start), tolerance=1e-10)
    assert (fits.status == CONVERGED).all()
    design = np.vstack([np.ones(200), model.covariates.x]).T
    for m, places in enumerate(PLACES):
        k = (places >= 0).sum()
        expected = sm.Logit(model.outcome.values, design[:, places[:k]]).fit(disp=0)
        assert fits.loglik[m] == pytest.approx(expected.llf, abs=1e-9)
        assert fits.values[m] == pytest.approx([*expected.params, *np.zeros(4 - k)], abs=1e-7)
        assert np.linalg.inv(fits.information[m, :k, :k]) == pytest.approx(expected.cov_params(), abs=1e-6)


def test_a_monotone_likelihood_gives_its_supremum_however_often_it_is_restarted():
    model, places = logistic([0] * 10 + [1] * 4, [0] * 7 + [1] * 7), np.array([[0, 1]])
    starts = None
    for _ in range(20):
        fits = maximise(model, places, starts)
        assert fits.status[0] == MONOTONE
        assert fits.loglik[0] == pytest.approx(7 * np.log(0.7) + 3 * np.log(0.3), abs=1e-6)
        starts = fits.values


def test_complete_separation_has_a_supremum_of_zero():
    fits = maximise(logistic(np.arange(20), np.arange(20) > 8), np.array([[0, 1]]))
    assert (fits.status[0], fits.loglik[0]) == (MONOTONE, pytest.approx(0, abs=1e-6))


@pytest.mark.parametrize("events", [1, 4])
def test_firth_adds_a_half_to_each_cell_of_a_table(events):
    model = logistic([0] * 10 + [1] * events, [0] * 7 + [1] * (3 + events))
    fits = firth(model, np.array([[0, 1]]))
    assert fits.status[0] == CONVERGED
    chances = model.predict(fits.values, model.covariates)[0, [0, -1], 0]
    assert chances == pytest.approx([3.5 / 11, (events + 0.5) / (events + 1)], abs=1e-3)
