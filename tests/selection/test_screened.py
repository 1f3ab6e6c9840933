"""The screened search of resamples, beside the enumeration of every model."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from modelsel.models.general.problem import ModelProblem
from modelsel.models.regression import build_regression
from modelsel.selection.fit_cache import FitCache
from modelsel.selection.methods import find_method
from modelsel.selection.search.screened import suits_screening
from modelsel.selection.significance import stepwise
from modelsel.threads import SERIAL

METHODS = [find_method("aic"), find_method("bic")]
KINDS = {
    "cox": ("Surv(exp(-y), event) ~ {}", {}),
    "ordinal": ("level ~ {}", {"family": "ordinal"}),
    "multinomial": ("level ~ {}", {"family": "multinomial"}),
    "zero-inflated": ("count ~ {}", {"family": "zero-inflated-negative-binomial"}),
    "beta": ("share ~ {}", {"family": "beta"}),
    "mixed Gaussian": ("y ~ {} + (1 | g)", {}),
    "mixed logistic": ("high ~ {} + (1 | g)", {}),
    "clustered Gaussian": ("y ~ {}", {"cluster": "g"}),
    "clustered logistic": ("high ~ {}", {"cluster": "g"}),
    "imputed": ("high ~ {} + gappy", {"impute": 3}),
}


def table(rows=240, terms=6):
    random = np.random.default_rng(3)
    x, g = random.normal(size=(rows, terms)), np.arange(rows) % 24
    rare = random.random(rows) < 0.05
    y = x[:, :3] @ [0.5, 0.2, 0.12] + 0.7 * rare + 0.4 * random.normal(size=24)[g] + random.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(
        y=y,
        g=g,
        rare=1 * rare,
        copy=x[:, 0] + 0.3 * random.normal(size=rows),
        kind=random.choice(list("abc"), rows),
        gappy=np.where(random.random(rows) < 0.2, np.nan, x[:, 1] + random.normal(size=rows)),
        event=1 * (random.random(rows) < 0.7),
        level=np.digitize(y, [-0.6, 0.6]),
        count=random.poisson(np.exp(1 + y / 2)) * (random.random(rows) > 0.2),
        share=special.expit(y),
        high=1 * (y > 0),
    )  # fmt: skip


def resamples(kind, terms, count, data):
    formula, options = KINDS[kind]
    problem = build_regression(formula.format(terms), data, **options).problem
    return [problem.resample("bootstrap", np.random.default_rng(seed))[0] for seed in range(count)]


def best(sample, search, quick=False):
    return FitCache(sample, METHODS, search, quick=quick).subsets.best_models.masks[0, :, 0].tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("terms", ["x0 + x1 + x2 + x3 + rare + copy + kind", "x0 * x1 + x2 * kind"])
def test_it_finds_the_best_models_and_those_of_stepwise_tests(kind, terms):
    for sample in resamples(kind, terms, 5, table()):
        assert suits_screening(sample)
        assert best(sample, "branch-and-bound", quick=True) == best(sample, "exhaustive")
        assert stepwise(sample, SERIAL, quick=True).tolist() == stepwise(sample, SERIAL).tolist()


@pytest.fixture
def fitted(monkeypatch):
    """How many models each call fits."""
    counts, fit = [], ModelProblem.fit

    def counting(self, masks, *sets, **options):
        counts.append(len(masks))
        return fit(self, masks, *sets, **options)

    monkeypatch.setattr(ModelProblem, "fit", counting)
    return counts


def test_among_many_terms_it_fits_few_models(fitted):
    for sample in resamples("ordinal", " + ".join(f"x{j}" for j in range(16)), 4, table(1000, 16)):
        proved = best(sample, "branch-and-bound")
        fitted.clear()
        assert best(sample, "branch-and-bound", quick=True) == proved
        assert sum(fitted) < 40


def test_a_separated_sample_is_searched_by_branch_and_bound():
    data = table()
    data["rare"] = 1 * ((data["level"] == 2) & (data.index < 40))
    (sample,) = resamples("ordinal", "x0 + x1 + x3 + rare", 1, data)
    found = best(sample, "branch-and-bound", quick=True)
    assert found == best(sample, "exhaustive")
    assert found[1][-1]


def test_the_runners_up_are_proved_with_few_fits(fitted):
    data = table(3000, 16)
    problem = build_regression(f"level ~ {' + '.join(data.columns[:16])}", data, family="ordinal").problem
    assert FitCache(problem, METHODS[1:], "branch-and-bound", top=10).subsets.exact[0]
    assert sum(fitted) < 250
