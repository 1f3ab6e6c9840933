"""The ordinal, multinomial, zero-inflated and beta classes, and the manual's own class."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import modelsel as ms
from modelsel.models.beta import Beta
from modelsel.models.interface import Covariates, Model, Outcome
from modelsel.models.multinomial import Multinomial
from modelsel.models.newton import CONVERGED, MONOTONE, firth, maximise
from modelsel.models.ordinal import Ordinal
from modelsel.models.stirling import stirling_remainders
from modelsel.models.zero_inflated import ZeroInflated, ZeroInflatedNegativeBinomial, ZeroInflatedPoisson

ROOT = Path(__file__).parents[2]
FROM_R = json.loads((ROOT / "tests/reference/classes.json").read_text())
CLASSES = {cls.name: cls for cls in (Ordinal, Multinomial, ZeroInflatedPoisson, ZeroInflatedNegativeBinomial, Beta)}
every_class = pytest.mark.parametrize("cls", CLASSES.values())


def bind(cls, y, x=None, *, levels=(), counts=None, offset=None, zero=None):
    n = len(y)
    counts = np.ones(n) if counts is None else np.asarray(counts, float)
    zero = {"Intercept": np.ones(n), **(zero or {})} if issubclass(cls, ZeroInflated) else {}
    covariates = Covariates(
        np.empty((0, n)) if x is None else np.atleast_2d(x).astype(float),
        np.zeros(n) if offset is None else offset,
        np.array(list(zero.values()), float).reshape(-1, n),
    )
    outcome = Outcome("y", np.asarray(y, float), tuple(levels), counts, counts, range(1, n + 1))
    return cls(outcome, covariates, tuple(zero))


def places_of(model, *subsets):
    first, width = len(model.baseline), len(model.equations)
    places = np.full((len(subsets), first + width * max(map(len, subsets))), -1)
    for row, columns in zip(places, subsets, strict=True):
        own = [*range(first), *(first + width * j + e for j in columns for e in range(width))]
        row[: len(own)] = own
    return places


def fit(model, method=maximise, **options):
    return method(model, places_of(model, range(len(model.covariates.x))), **options)


def simulated(cls, n, levels=4):
    """A model with frequencies, an offset and a zero part, and the parameters from which its response was drawn."""
    random = np.random.default_rng(3)
    y = random.random(n) if cls is Beta else np.arange(n) % levels
    extras = {"counts": random.integers(1, 4, n), "offset": random.normal(0.5, 0.3, n), "zero": {"z": random.random(n)}}
    model = bind(cls, y, random.normal(size=(3, n)), **extras)
    truth = model.start_parameters + random.uniform(-0.3, 0.3, len(model.start_parameters))
    return model.simulate(truth, random), truth


@pytest.mark.parametrize("name", FROM_R)
def test_full_models_equal_those_of_r(name):
    case = FROM_R[name]
    table = pd.read_csv(ROOT / "tests/reference" / case["file"])
    response, *terms = re.split(r" [~+] ", case["formula"])
    columns = pd.get_dummies(table[terms], prefix_sep="[T.", drop_first=True, dtype=float)
    labels = [f"{column}]" if "[" in column else column for column in columns]
    levels, zero = case.get("levels", ()), case.get("zero", "1")
    y = pd.Categorical(table[response], levels).codes if levels else table[response]
    x, centre = columns.to_numpy(float).T, columns.mean().to_numpy()
    extras = {"levels": levels, "counts": table.get("Freq"), "zero": {} if zero == "1" else {zero: table[zero]}}
    model = bind(CLASSES[case["family"]], y, x - centre[:, None], **extras)
    model.check()

    fits = fit(model, tolerance=1e-10)
    assert (fits.status[0], fits.values.shape[1], model.nobs) == (CONVERGED, case["k"], case["n"])
    assert fits.loglik[0] == pytest.approx(case["loglik"], abs=2e-6)
    assert model.predict(fits.values, model.covariates)[0, :6] == pytest.approx(np.array(case["predictions"]), rel=1e-4)

    uncentre, first = np.eye(case["k"]), len(model.baseline)
    uncentre[:first, first:] = np.kron(-centre, model.shifts)
    names = [*model.baseline, *(f"{label} ({e})" if e else label for label in labels for e in model.equations)]
    assert set(names) == set(case["estimate"])
    errors = np.sqrt(np.diag(uncentre @ np.linalg.inv(fits.information[0]) @ uncentre.T))
    for label, estimate, se in zip(names, uncentre @ fits.values[0], errors, strict=True):
        if (name, label) != ("boundary", "Intercept (zero part)"):
            assert estimate == pytest.approx(case["estimate"][label], abs=1e-3 * se)
            assert se == pytest.approx(case["se"][label], rel=1e-3)


@every_class
@pytest.mark.parametrize("levels", [3, 4, 7])
def test_derivatives_equal_differences_of_the_log_densities(cls, levels):
    model, truth = simulated(cls, 101, levels)
    places = places_of(model, [0, 1, 2], [], [1], [0, 2])
    values = np.append(model.start_parameters, 0)[places] + 0.3 * np.append(truth - model.start_parameters, 0)[places]
    fast, slow = model.derivatives(places, values), Model.derivatives(model, places, values)
    assert fast.loglik == pytest.approx(slow.loglik, rel=1e-11)
    assert fast.gradient == pytest.approx(slow.gradient, abs=1e-7)
    assert fast.information == pytest.approx(slow.information, abs=1e-3)


@every_class
def test_a_fit_recovers_the_parameters_that_were_simulated(cls):
    model, truth = simulated(cls, 5000)
    fits = fit(model.take(np.arange(5000), np.ones(5000)))
    miss = fits.values[0] - truth
    assert stats.chi2.sf(miss @ fits.information[0] @ miss, len(miss)) > 0.001


@every_class
def test_frequencies_equal_repeated_rows(cls):
    model, _ = simulated(cls, 150)
    rows = np.repeat(np.arange(150), model.outcome.counts.astype(int))
    weighted, repeated = fit(model), fit(model.take(rows, np.ones(len(rows))))
    assert weighted.loglik == pytest.approx(repeated.loglik, abs=1e-8)
    assert weighted.values == pytest.approx(repeated.values, abs=1e-6)


@every_class
def test_an_offset_is_a_column_whose_coefficient_is_one(cls):
    model, truth = simulated(cls, 50)
    x, offset, auxiliary = model.covariates
    moved = cls(model.outcome, Covariates(np.vstack([x, offset]), 0 * offset, auxiliary), model.auxiliary_names)
    parameters = np.append(truth, np.ones(len(model.equations)))
    assert moved.log_densities(parameters[None]) == pytest.approx(model.log_densities(truth[None]))


def test_stirling_remainders_equal_those_of_scipy():
    z = np.geomspace(1e-6, 50, 200)
    value = special.gammaln(z) - (z - 0.5) * np.log(z) + z - np.log(2 * np.pi) / 2
    slope, bend = z * (special.digamma(z) - np.log(z)) + 0.5, z**2 * special.polygamma(1, z) - z - 0.5
    assert stirling_remainders(z) == pytest.approx(np.array([value, slope, bend]), abs=1e-11)


@pytest.mark.parametrize("cls", [ZeroInflatedPoisson, ZeroInflatedNegativeBinomial])
def test_counts_with_too_few_zeros_and_too_little_spread_converge_to_the_poisson_fit(cls):
    y = np.repeat([0, 1, 2, 3, 4], [3, 20, 40, 20, 5])
    fits = fit(bind(cls, y))
    assert fits.status[0] == CONVERGED
    assert fits.loglik[0] == pytest.approx(stats.poisson.logpmf(y, y.mean()).sum(), abs=2e-6)


def test_a_zero_part_on_a_distant_scale_changes_nothing():
    model, _ = simulated(ZeroInflatedNegativeBinomial, 400)
    auxiliary = model.covariates.auxiliary * [[1], [3e4]] + [[0], [2e6]]
    distant = fit(type(model)(model.outcome, model.covariates._replace(auxiliary=auxiliary), model.auxiliary_names))
    assert (distant.status[0], distant.loglik[0]) == (CONVERGED, pytest.approx(fit(model).loglik[0], abs=1e-6))


@pytest.mark.parametrize("cls", [Ordinal, Multinomial, ZeroInflatedPoisson, ZeroInflatedNegativeBinomial])
def test_a_group_at_the_lowest_level_has_a_supremum_and_finite_firth_estimates(cls):
    others = np.repeat([0, 1, 2, 5, 9], [14, 1, 9, 8, 3])
    group = np.repeat([0.0, 1.0], [len(others), 6])
    model = bind(cls, np.append(others, np.zeros(6)), stats.zscore(group))
    fits, finite = fit(model), fit(model, firth)
    assert (fits.status[0], finite.status[0]) == (MONOTONE, CONVERGED)
    assert fits.loglik[0] == pytest.approx(fit(bind(cls, others)).loglik[0], abs=1e-5)
    assert np.abs(finite.values[0, len(model.baseline) :]).max() < 2
    assert fits.loglik[0] - 3 < finite.loglik[0] < fits.loglik[0]


@every_class
@pytest.mark.parametrize("distance", [1e-5, 1e-6])
def test_nearly_collinear_columns_are_not_taken_for_separation(cls, distance):
    model, _ = simulated(cls, 200)
    a, b, _ = model.covariates.x
    apart, close = (fit(bind(cls, model.outcome.values, [a, a + d * b])) for d in (1, distance))
    assert (close.status[0], close.loglik[0]) == (CONVERGED, pytest.approx(apart.loglik[0], abs=1e-5))


@pytest.mark.parametrize("cls", [ZeroInflatedPoisson, ZeroInflatedNegativeBinomial])
@pytest.mark.parametrize("mean", [1.5, 8, 40, 500])
def test_a_small_group_of_zeros_gets_its_supremum_and_a_low_rate_from_firth(cls, mean):
    random = np.random.default_rng(0)
    y = np.append([0, 0], random.poisson(random.gamma(5, mean / 5, 2000)) * (random.random(2000) < 0.7))
    model = bind(cls, y, stats.zscore(1.0 * (np.arange(len(y)) < 2)))
    supremum, fits = fit(model), fit(model, firth)
    assert (supremum.status[0], supremum.loglik[0]) == (
        MONOTONE,
        pytest.approx(fit(bind(cls, y[2:])).loglik[0], abs=1e-5),
    )
    group, rest = model.predict(fits.values, model.covariates)[0, 1:3, 0]
    assert fits.status[0] == CONVERGED
    assert 0.05 < group < min(rest, 1)


@pytest.mark.parametrize("cls", [Ordinal, Multinomial])
@pytest.mark.parametrize("level", [0, 1, 3])
@pytest.mark.parametrize("trace", [0, 1e-4])
def test_a_resample_that_lacks_a_level_still_fits_and_scores_it(cls, level, trace):
    model, truth = simulated(cls, 200)
    counts = np.where(model.codes == level, trace, 1.0)
    kept = np.flatnonzero(counts)
    fits = fit(model.take(kept, counts[kept]), starts=truth[None])
    assert fits.status[0] == CONVERGED
    assert np.isfinite(model.log_score(fits.values, np.flatnonzero(model.codes == level))).all()
    others = model.codes != level
    # A multinomial offset sets the other levels against the first, and cancels without that one.
    offset = None if (cls, level) == (Multinomial, 0) else model.covariates.offset[others]
    without = bind(cls, model.codes[others], model.covariates.x[:, others], offset=offset)
    assert fits.loglik[0] == pytest.approx(fit(without).loglik[0], abs=0.2)


@pytest.mark.parametrize(
    ("cls", "y", "levels", "message"),
    [
        (Ordinal, [0, 1, 3], "abcd", "No row of y has the level 'c'"),
        (Multinomial, [0, 1, 2], "abcd", "No row of y has the level 'd'"),
        (Ordinal, [2, 5, 2], "", 'three or more levels, but y has only 2, 5. Use family="binomial"'),
        (Multinomial, [1, 1], "abc", "has only b. There is nothing"),
        (Ordinal, np.arange(101) / 7, "", "101 levels"),
        (Beta, [0.2, 0, 0.5], "", "exactly 0 in the row labelled 2"),
        (Beta, [0.2, 0.5, 1], "", "exactly 1 in the row labelled 3"),
        (Beta, [0, 35, 50], "", "35 in the row labelled 2. Divide"),
        (Beta, [0.5, 0.5], "", "0.5 in every row"),
        (Beta, [0, 1], "ab", "has categories"),
        (ZeroInflatedPoisson, [1, 2, 3], "", 'no zeros.*family="poisson"'),
        (ZeroInflatedNegativeBinomial, [1, 2, 3], "", 'no zeros.*family="negative-binomial"'),
        (ZeroInflatedPoisson, [0, -2, 3], "", "-2 in the row labelled 2"),
        (ZeroInflatedPoisson, [0, 2, 3.5], "", "3.5 in the row labelled 3"),
        (ZeroInflatedPoisson, [0, 0], "", "0 in every row"),
        (ZeroInflatedPoisson, [0, 1, 1], "", "only 0 or 1"),
    ],
)
def test_an_unsuitable_response_gets_its_cause(cls, y, levels, message):
    with pytest.raises(ms.DataError, match=message):
        bind(cls, y, levels=levels).check()


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_class_of_the_manual_fits_in_any_units(unit, monkeypatch):
    monkeypatch.setitem(vars(ms), "Model", Model)
    names = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-model.md").read_text("utf-8"), re.DOTALL)[0], names)
    cars = ms.example("mtcars")
    x, y = stats.zscore(cars[["wt", "hp"]].to_numpy(float)).T, cars["mpg"].to_numpy()
    expected = optimize.minimize(lambda p: -stats.t.logpdf(y, 4, p[0] + p[2:] @ x, np.exp(p[1])).sum(), [20, 1, 0, 0])
    model = bind(names["StudentT"], y * unit, x)
    fits = fit(model)
    assert fits.status[0] == CONVERGED
    assert fits.loglik[0] + 32 * np.log(unit) == pytest.approx(-expected.fun, abs=1e-6)
    assert fits.values[0, 2:] / unit == pytest.approx(expected.x[2:], abs=1e-4)
    assert fit(model.simulate(fits.values[0], np.random.default_rng(0))).status[0] == CONVERGED
