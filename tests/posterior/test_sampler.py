"""The kernels that weigh and sample models, against least squares and enumeration."""

import numpy as np
import pytest
from support import correlated

import modelsel as ms
from modelsel.kernels.sequential import Prior, new_sequence, weigh_models
from modelsel.models.regression import build_regression
from modelsel.selection.posterior import effect_prior, model_prior, sampler
from modelsel.selection.posterior.least_squares import approximations


@pytest.mark.parametrize(("rows", "terms"), [(90, 40), (45, 60)])
def test_models_of_any_size_get_the_residuals_of_least_squares(random, rows, terms):
    data = correlated(random, rows, terms, 0.95).assign(y=random.normal(size=rows))
    problem = build_regression("y ~ .", data, max_terms=40).problem
    space, ((squares, _),) = problem.space, approximations(problem, None)
    prior = Prior(effect_prior.factor_table(1), effect_prior.scale_probabilities(rows), *model_prior.tables(space))
    masks, out = space.smallest(41), np.empty((41, 3))
    for mask, size in zip(masks, random.permutation(41), strict=True):
        mask[1 + random.permutation(terms)[:size]] = True
    weigh_models(squares, space.terms, prior, new_sequence(squares, space.most_columns), masks, out)
    np.testing.assert_allclose(out[:, 2], problem.fit(masks).deviance, rtol=1e-7)


@pytest.fixture
def masking(random):
    """Neither of x1 and x2 helps without the other, and the data leave it open whether the pair has an effect."""
    data = correlated(random, 120, 12, 0)
    data["x2"] = data.x1 + 0.05 * random.normal(size=120)
    noise = random.normal(size=120)
    noise -= data.to_numpy() @ np.linalg.lstsq(data.to_numpy(), noise)[0]
    return data.assign(y=5.5 * (data.x1 - data.x2) + 0.6 * data.x5 + noise)


@pytest.mark.parametrize("remembered", [1, 2**13])
def test_chains_move_in_and_out_of_a_pair_that_masks_itself(masking, monkeypatch, remembered):
    monkeypatch.setattr(sampler, "_REMEMBERED", remembered)
    exact, sampled = (ms.average("y ~ .", masking, by="bayes", search=search) for search in ("exhaustive", "mcmc"))
    assert 0.1 < exact.inclusion["x1"] < 0.9
    assert sampled.inclusion.to_numpy() == pytest.approx(exact.inclusion.to_numpy(), abs=0.01)
    assert sampled.size.reindex(exact.size.index, fill_value=0).to_numpy() == pytest.approx(exact.size, abs=0.02)
