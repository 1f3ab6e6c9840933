"""The reporting rule and the prior, on spaces that are small enough to work by hand."""

import numpy as np
import pytest

import modelsel as ms
from modelsel.models.posterior import Posterior
from modelsel.models.regression import build_regression
from modelsel.selection.posterior.reporting import choose_terms, find_proxies
from modelsel.selection.posterior.weighing import Effort, find_posteriors
from modelsel.simulation.loss import TermLoss

MASKS = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]], bool)


def posterior_of(*weights):
    """From the probabilities of neither term, the first, the second and both."""
    weights, order = np.array(weights), np.array([1, 2])
    return Posterior(
        MASKS, weights, np.log(weights), np.zeros(4), weights @ MASKS, np.zeros(3), order, order[None], True
    )


@pytest.mark.parametrize(
    ("weights", "loss", "reported"),
    [
        ((0.3, 0.4, 0.2, 0.1), ms.Loss(false_alarm=2), True),
        ((0.3, 0.4, 0.2, 0.1), ms.Loss(false_alarm=3), False),
        ((0.04, 0.48, 0.47, 0.01), TermLoss(), True),
        ((0.04, 0.48, 0.47, 0.01), TermLoss(false_term=2), False),
    ],
)
def test_a_dearer_false_report_holds_back_a_doubtful_term(birthwt, weights, loss, reported):
    space = build_regression("low ~ age + lwt", birthwt).problem.space
    assert list(choose_terms(space, posterior_of(*weights), loss)) == [True, reported, False]


def test_terms_that_are_in_or_out_independently_are_no_proxies():
    assert find_proxies(posterior_of(1 / 16, 3 / 16, 3 / 16, 9 / 16)) == []
    assert find_proxies(posterior_of(0.01, 0.24, 0.24, 0.51))[0].probability == pytest.approx(0.99)


def test_the_prior_sums_to_one_when_terms_exclude_each_other(birthwt):
    problem = build_regression("low ~ age + lwt + ht + ui", birthwt, exclude=[["age", "lwt"], ["ht", "ui"]]).problem
    prior = np.exp(find_posteriors(problem, Effort.for_reporting(1e11))[0].log_priors)
    assert (prior[0], prior.sum()) == pytest.approx((0.5, 1), abs=0.01)
