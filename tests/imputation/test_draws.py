"""Each column's draws given the others, beside the distributions that they should follow."""

import numpy as np
import pytest

from modelsel.models.imputation.conditionals import Logits, Matching


def test_levels_are_drawn_in_their_weighted_shares():
    codes, weights = np.repeat([0, 1, 2], 500)[None], np.repeat([0.5, 1.5, 1.0], 500)[None]
    fit = Logits.fit(np.ones((1, 1, 1500)), codes, weights, 3)
    drawn = fit.draw(np.ones((1, 1, 1000)), (np.arange(1000)[None] + 0.5) / 1000)
    assert np.bincount(drawn[0]) / 1000 == pytest.approx([1 / 6, 1 / 2, 1 / 3], abs=0.02)


def test_residuals_have_the_variance_of_the_noise_despite_many_predictors(random):
    z = np.vstack([np.ones(200), random.normal(size=(19, 200))])
    weights = random.multinomial(200, np.full(200, 1 / 200), 50).astype(float)
    y = random.normal(size=200)
    noise = np.linalg.lstsq(z.T, y)[1][0] / (200 - 20)
    fit = Matching.fit(np.tile(z, (50, 1, 1)), y.argsort().argsort()[None], weights, np.sort(y))
    donors = np.diff(fit.cumulative, prepend=0)
    assert np.average(fit.residuals**2, weights=donors) == pytest.approx(noise, rel=0.05)
