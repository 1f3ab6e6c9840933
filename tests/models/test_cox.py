"""Cox's model against R's survival, MuMIn and glmnet, and against sums over explicit risk sets."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from support import load

import modelsel as ms
from modelsel.data import build_design
from modelsel.errors import DataError, OptionError
from modelsel.models import newton
from modelsel.models.cox import Cox, artificial_survival, read_survival
from modelsel.models.interface import Covariates, Outcome

FROM_R = json.loads((Path(__file__).parents[1] / "reference" / "cox.json").read_text())


def extended(name):
    table = load(name)
    i = np.arange(1, len(table) + 1)
    return table.assign(w=0.5 + i % 7 / 4, f=1.0 + i % 3, i=i)


def cox(formula, table, weights=None, frequencies=None, event=None):
    """The model, on centred columns in their own units."""
    design, ones = build_design(formula, table), np.ones(len(table))
    counts = table[frequencies].to_numpy() if frequencies else ones
    response = read_survival(design, counts * (table[weights].to_numpy() if weights else 1), counts, event)
    x, offset = (design.matrix - design.matrix.mean(axis=0)).T, 0 * ones if design.offset is None else design.offset
    return Cox(response.outcome, Covariates(x, offset, response.auxiliary), response.auxiliary_names)


def at(model, beta, columns=None):
    places = np.arange(len(beta)) if columns is None else np.array(columns, int)
    return [part[0] for part in model.derivatives(places[None], np.array([beta], float))]


def fit(model, columns=None):
    places = np.arange(len(model.covariates.x)) if columns is None else np.array(columns, int)
    loglik, beta, information, status = (part[0] for part in newton.maximise(model, places[None], tolerance=1e-15))
    assert status == newton.CONVERGED
    return beta, loglik, np.sqrt(np.diag(np.linalg.inv(information)))


def by_risk_sets(model, beta):
    """The log-likelihood and its derivatives, one event at a time."""
    y, (x, offset, auxiliary) = model.outcome, model.covariates
    eta, starts = beta @ x + offset, -1 if y.starts is None else y.starts
    strata = auxiliary[0] if len(auxiliary) else 0 * eta
    loglik, gradient, information = y.weights * y.events @ eta, x @ (y.weights * y.events), np.zeros((len(x), len(x)))
    for stratum, time in set(zip(strata[y.events > 0], y.values[y.events > 0], strict=True)):
        at_risk = (strata == stratum) & (starts < time) & (time <= y.values)
        events = at_risk & (y.values == time) & (y.events > 0)
        ties = int(y.counts @ events)
        for gone in range(ties):
            risks, mean = y.weights * np.exp(eta) * (at_risk - events * gone / ties), y.weights @ events / ties
            centre = x @ risks / risks.sum()
            loglik, gradient = loglik - mean * np.log(risks.sum()), gradient - mean * centre
            information += mean * ((x.T - centre).T * risks) @ (x.T - centre) / risks.sum()
    return loglik, gradient, information


def random_model(seed, rows=30, columns=3):
    random = np.random.default_rng(seed)
    starts = random.integers(0, 20, rows).astype(float)
    stops, counts = starts + random.integers(1, 2 + seed % 7, rows), random.integers(1, 2 + seed % 3, rows) * 1.0
    weights, events = counts * random.uniform(0.5, 2, rows), (random.random(rows) < 0.6) * 1.0
    outcome = Outcome("y", stops, (), weights, counts, range(rows), events, starts if seed % 4 else None)
    strata = random.integers(0, 1 + seed % 5, (seed % 2, rows)) * 1.0
    return Cox(outcome, Covariates(random.normal(size=(columns, rows)), random.normal(size=rows), strata))


@pytest.mark.parametrize("name", FROM_R["fits"])
def test_fits_and_curves_equal_those_of_r(name):
    r = FROM_R["fits"][name]
    model = cox(r["formula"], extended(r["table"]), r["weights"], r["frequencies"])
    model.check()
    beta, loglik, errors = fit(model)
    assert model.nobs == r["n"]
    assert [at(model, [])[0], loglik] == pytest.approx(r["loglik"], rel=1e-10)
    assert beta == pytest.approx(r["coefficients"], rel=1e-7)
    assert errors == pytest.approx(r["errors"], rel=1e-7)
    new = model.covariates.take(np.array([0, 49, 99]))
    np.testing.assert_allclose(model.survival(beta[None], new, r["times"])[0], r["survival"], rtol=1e-6)
    assert model.predict(beta[None], new)[0, :, 0] == pytest.approx(np.exp(beta @ new.x + new.offset))
    if not r["frequencies"]:
        steps = 1e-4 * np.diag(errors)
        slopes = (model.log_densities(beta + steps) - model.log_densities(beta - steps)).T / (2e-4 * errors)
        np.testing.assert_allclose(slopes[:5], r["scores"], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", FROM_R["searches"])
def test_scores_equal_those_of_mumin(name):
    r = FROM_R["searches"][name]
    design, model = build_design(r["formula"], load(r["table"])), cox(r["formula"], load(r["table"]))
    for criterion in ("aicc", "bic"):
        for top in r[criterion]["top"]:
            columns, n = design.columns_of(sorted(map(design.find_term, top["terms"]))), model.nobs
            k = len(columns)
            penalty = k * np.log(n) if criterion == "bic" else 2 * k * n / (n - k - 1)
            assert penalty - 2 * fit(model, columns)[1] == pytest.approx(top["score"], rel=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_running_sums_equal_sums_over_risk_sets(seed):
    model, beta = random_model(seed), np.array([0.7, 0, -1.2])
    loglik, gradient, information = by_risk_sets(model, beta)
    found = model.derivatives(np.array([[0, 1, 2], [0, 2, -1]]), np.array([beta, [0.7, -1.2, 0]]))
    assert found.loglik == pytest.approx(loglik)
    np.testing.assert_allclose(found.gradient, [gradient, [*gradient[::2], 0]], atol=1e-9)
    np.testing.assert_allclose(found.information, [information, np.pad(information[::2, ::2], (0, 1))], atol=1e-9)
    assert model.log_densities(beta[None])[0] @ model.outcome.weights == pytest.approx(loglik)
    others = model.take(np.arange(8, 30), model.outcome.counts[8:])
    assert model.log_score(beta[None], np.arange(8)) == pytest.approx(loglik - by_risk_sets(others, beta)[0])


def test_a_resample_equals_its_repeated_rows():
    model, counts, beta = random_model(9), np.arange(30) % 4, [0.3, 0.2, -0.5]
    repeated = model.take(np.repeat(np.arange(30), counts), np.ones(counts.sum()))
    resample = model.take(np.arange(30), counts * 1.0)
    assert resample.nobs == repeated.nobs
    for found, expected in zip(at(resample, beta), at(repeated, beta), strict=True):
        np.testing.assert_allclose(found, expected)


def test_a_fold_without_events_has_a_flat_likelihood():
    model, beta = random_model(1), np.ones(3)
    rows = np.flatnonzero(model.outcome.events == 0)
    fold = model.take(rows, np.ones(len(rows)))
    assert not any(np.any(part) for part in at(fold, beta))
    assert not fold.log_densities(beta[None]).any()
    assert (fold.survival(beta[None], model.covariates, [5]) == 1).all()
    assert fold.simulate(beta, np.random.default_rng(0)).nobs == 0


@pytest.mark.parametrize("seed", [0, 5, 6, 13, 27])
def test_the_likelihood_stays_accurate_on_the_way_to_infinite_coefficients(seed):
    model, beta = random_model(seed), np.array([25.0, 0, 0])
    for found, expected in zip(at(model, beta), by_risk_sets(model, beta), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "response", "status"),
    [("veteran", "Surv(time, status)", "status"), ("heart", "Surv(start, stop, event)", "event")],
)
def test_a_monotone_likelihood_has_its_supremum_and_a_finite_estimate_by_firth(name, response, status):
    table = load(name).assign(safe=lambda table: 1 - table[status])
    model, places = cox(f"{response} ~ age + safe", table), np.array([[0, 1]])
    found, finite = newton.maximise(model, places), newton.firth(model, places)
    assert found.status[0] == newton.MONOTONE
    assert found.loglik[0] == pytest.approx(fit(cox(f"{response} ~ age", table[table.safe == 0]))[1], abs=1e-5)
    assert finite.status[0] == newton.CONVERGED
    assert -10 < finite.values[0, 1] < -1


@pytest.mark.parametrize("seed", [0, 4, 8])
def test_a_linear_predictor_may_span_more_than_a_float_can(seed):
    """Each row outweighs all later ones so far that every event time is as good as a stratum."""
    model, beta = random_model(seed), np.array([0.5, -1, 0.3])
    (x, offset, _), times = model.covariates, model.outcome.values
    steep = Cox(model.outcome, Covariates(x, offset - 200 * times, x[:0]))
    apart = Cox(model.outcome, Covariates(x, offset, times[None]))
    for found, expected in zip(at(steep, beta), at(apart, beta), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)
    np.testing.assert_allclose(steep.log_densities(beta[None]), apart.log_densities(beta[None]), atol=1e-9)
    assert steep.log_score(beta[None], np.arange(8)) == pytest.approx(
        apart.log_score(beta[None], np.arange(8)), abs=1e-9
    )


def test_a_column_that_gives_the_order_of_the_events_is_monotone():
    table = pd.DataFrame({"t": np.arange(1.0, 201), "s": 1, "x": -np.arange(200.0)})
    model, places = cox("Surv(t, s) ~ x", table), np.array([[0]])
    found, finite = newton.maximise(model, places), newton.firth(model, places)
    assert found.status[0] == newton.MONOTONE
    # Far out ℓ is about −199·exp(−β), and half the log of the information falls as −β/2.
    assert finite.values[0, 0] == pytest.approx(np.log(2 * 199), rel=0.01)
    assert found.loglik[0] == pytest.approx(0, abs=1e-4)
    curves = model.survival(finite.values, model.covariates, [100])[0, :, 0]
    assert curves[[98, 102]] == pytest.approx([0, 1], abs=1e-6)


def test_a_column_that_is_constant_within_strata_adds_nothing():
    model = cox("Surv(time, status) ~ karno + trt + strata(trt)", load("veteran"))
    found = newton.maximise(model, np.array([[0, 1], [0, -1], [-1, -1]]))
    assert np.linalg.matrix_rank(model.contrasts) == 1
    assert (found.status == newton.CONVERGED).all()
    assert found.loglik[0] == pytest.approx(found.loglik[1])
    assert found.values[0, 1] == 0


def test_a_kept_baseline_hazard_gives_curves_and_passes_gaps_on():
    model, beta = random_model(3), np.array([[0.5, 0, 0], [0, 1, 1]])
    kept, eta = pickle.loads(pickle.dumps(model.baseline_hazard(beta))), model.linear_predictors(beta, model.covariates)
    strata = model.covariates.auxiliary.copy()
    strata[0, 0] = eta[:, 0, 1] = np.nan
    curves = kept.survival(eta[:, 0], strata, [9, 0])
    assert np.isnan(curves[:, :2]).all()
    np.testing.assert_allclose(curves[1, 2:], model.survival(beta[1:], model.covariates, [9, 0])[0, 2:])
    for times in (-1, [], "soon", [np.nan]):
        with pytest.raises(OptionError, match="times must be"):
            kept.survival(eta[:, 0], strata, times)


@pytest.mark.parametrize(
    ("status", "event", "label"),
    [
        ([0, 1, 1, 0], None, "1"),
        ([1, 2, 2, 1], None, "2"),
        ([False, True, True, False], None, "True"),
        (["No", "Yes", "Yes", "No"], None, "Yes"),
        (["alive", "dead", "dead", "lost"], "Dead", "dead"),
        ([0, 2, 2, 1], 2, "2"),
        ([1, 0, 0, 1], "0", "0"),
    ],
)
def test_codes_of_events(status, event, label):
    design = build_design("Surv(t, s) ~ 1", pd.DataFrame({"t": [0.1 + 0.2, 0.3, 3, 4], "s": status}))
    response = read_survival(design, np.ones(4), np.ones(4), event)
    assert (response.outcome.events.tolist(), response.event) == ([0, 1, 1, 0], label)
    assert response.outcome.values[0] == response.outcome.values[1]


@pytest.mark.parametrize(
    ("response", "event", "message"),
    [
        ("Surv(t - 2, s)", None, "negative time -1 in the row labelled a"),
        ("Surv(-t, t, s)", None, "negative time -1 in the row labelled a"),
        ("Surv(code, t, s)", None, "stops at 2 in the row labelled b. Each row must stop after"),
        ("Surv(t, s > 1)", None, "has no events"),
        ("Surv(t, code)", None, "has the values 0, 1, 2.*event=2"),
        ("Surv(t, text)", None, "has the values alive, dead.*event='dead'"),
        ("Surv(t, text)", "gone", "'gone' is not a value of 'text'"),
        ("Surv(text, s)", None, "'text' must be numeric"),
        ("t", None, "needs a response such as Surv"),
    ],
)
def test_bad_responses_get_one_message(response, event, message):
    columns = {"t": [1, 2, 3], "s": [0, 1, 1], "code": [0, 2, 1], "text": ["alive", "dead", "dead"]}
    with pytest.raises((DataError, OptionError), match=message):
        cox(f"{response} ~ 1", pd.DataFrame(columns, list("abc")), event=event).check()


@pytest.mark.parametrize("name", ["ties", "strata", "heavy_ties", "offset", "start_stop", "frequencies"])
@pytest.mark.parametrize("size", [0, 1, -3])
def test_simulations_keep_the_censoring_and_have_the_coefficients(name, size):
    r, random = FROM_R["fits"][name], np.random.default_rng(1)
    model, beta = cox(r["formula"], extended(r["table"]), None, r["frequencies"]), size * np.array(r["coefficients"])
    rows = np.repeat(np.arange(len(model.outcome.values)), model.outcome.counts.astype(int))
    observed, draws = model.outcome.take(rows, np.ones(len(rows))), [model.simulate(beta, random) for _ in range(60)]
    for draw in draws:
        draw.check()
        y, censored = draw.outcome, observed.events == 0
        assert (y.values[censored] <= observed.values[censored]).all()
        assert (y.values == observed.values)[censored & (y.events == 0)].all()
        assert (y.values >= observed.values)[y.events == 0].all()

    def distinct(y):
        return np.unique(np.vstack([y.values, draws[0].covariates.auxiliary])[:, y.events > 0], axis=1).shape[1]

    assert np.mean([draw.nobs for draw in draws]) == pytest.approx(model.nobs, rel=0.04)
    assert np.mean([distinct(draw.outcome) for draw in draws]) == pytest.approx(distinct(observed), rel=0.2)
    if name != "heavy_ties":  # Efron's estimate is itself biased when five times hold all the events.
        estimates = np.array([fit(draw)[0] for draw in draws])
        assert (np.abs(estimates.mean(axis=0) - beta) < 0.7 * estimates.std(axis=0)).all()


@pytest.mark.parametrize("seed", range(12))
def test_simulations_stay_valid_at_huge_coefficients_and_without_censoring(seed):
    model = random_model(seed)
    if seed % 3 == 0:
        model = Cox(replace(model.outcome, events=np.ones(30)), model.covariates)
    draw = model.simulate(np.array([[3, 30, 1000][seed // 4], 0, 0]), np.random.default_rng(seed))
    draw.check()
    assert draw.nobs == pytest.approx(model.nobs, rel=0.3)


@pytest.mark.parametrize("censored", [0, 0.3, 0.9])
def test_artificial_responses_have_the_share_censored_and_the_coefficient(censored):
    random = np.random.default_rng(2)
    x = random.normal(size=(1, 5000))
    model = Cox(artificial_survival(1.5 * x[0], censored, random), Covariates(x, np.zeros(5000), x[:0]))
    beta, _, error = fit(model)
    assert 1 - model.nobs / 5000 == pytest.approx(censored, abs=0.02)
    assert abs(beta - 1.5) < 3 * error


@pytest.mark.parametrize("name", FROM_R["paths"])
def test_paths_equal_those_of_glmnet(name):
    r = FROM_R["paths"][name]
    table, factors = extended(r["table"]), np.array(r["factors"], float)
    model, forced = cox(r["formula"], table), np.count_nonzero(factors == 0)
    widths, factors = np.array([forced] + [1] * (len(factors) - forced)), factors / factors.mean()
    path = model.lasso_path(widths, table.i.to_numpy() % 10, np.append(0, factors[forced:]), r["mixing"])
    steps, least = np.count_nonzero(path.strengths), path.loss.argmin()
    assert path.strengths[:steps] == pytest.approx(r["strengths"], rel=1e-5)
    if name != "ties":  # cv.glmnet scores its folds with Breslow's ties, even where it fits with Efron's.
        assert path.loss[:steps] == pytest.approx(r["loss"], rel=2e-5)
        assert path.loss_se[:steps] == pytest.approx(r["loss_se"], rel=2e-4)
        assert [least, (path.loss <= (path.loss + path.loss_se)[least]).argmax()] == r["steps"]
    spread = model.covariates.x.std(axis=1)
    np.testing.assert_allclose(path.coefficients[r["steps"]] * spread, r["coefficients"] * spread, atol=2e-4)


@pytest.mark.parametrize(
    ("seed", "columns", "mixing"), [(1, 9, 1), (2, 9, 0.5), (3, 9, 0), (5, 300, 1), (6, 300, 0.05)]
)
def test_group_paths_meet_the_conditions_of_a_minimum(seed, columns, mixing):
    model, widths = random_model(seed, 40, columns), np.array([1, 3, 2, 0, *[1] * (columns - 6)])
    factors = np.ones(len(widths))
    factors[[1, -1]] = 0.5, np.inf
    path, weights = model.lasso_path(widths, np.arange(40) % 5, factors, mixing), model.outcome.weights
    steps, starts = np.count_nonzero(path.strengths), np.append(0, widths.cumsum())
    variances = np.cov(model.covariates.x, aweights=weights, ddof=0).diagonal()
    assert steps > 20
    assert np.isfinite(path.loss[:steps]).all()
    assert not path.coefficients[:, -1].any()
    for step in range(1, steps, 7):
        strength, beta = path.strengths[step], path.coefficients[step]
        gradient = at(model, beta)[1] / weights.sum()
        assert abs(gradient[0]) < 2e-3
        for t in np.flatnonzero(widths)[1:-1]:
            own = slice(*starts[t : t + 2])
            pull = gradient[own] - strength * (1 - mixing) * factors[t] * variances[own].mean() * beta[own]
            limit = strength * mixing * factors[t] * np.sqrt(variances[own].sum())
            if beta[own].any():
                np.testing.assert_allclose(pull, limit * beta[own] / np.linalg.norm(beta[own]), atol=2e-3)
            else:
                assert np.linalg.norm(pull) < limit + 2e-3


def test_a_path_copes_with_a_perfect_column_a_constant_one_and_folds_without_events():
    times, random = np.arange(1.0, 25), np.random.default_rng(0)
    x = np.vstack([-(times - times.mean()) / times.std(), np.zeros(24), random.normal(size=24)])
    for events in (np.ones(24), (times == 3) * 1.0, np.zeros(24)):
        outcome = Outcome("y", times, (), np.ones(24), np.ones(24), range(24), events)
        for widths in ([0, 1, 1, 1], [2, 1], [3]):
            path = Cox(outcome, Covariates(x, np.zeros(24), x[:0])).lasso_path(np.array(widths), np.arange(24) % 4)
            assert np.isfinite(path.loss[path.strengths > 0]).all()
            assert (path.coefficients[path.strengths > 0][-1, 0] > 0) == events.any()
            assert not path.coefficients[:, 1].any()


@pytest.mark.parametrize("seed", range(4))
def test_firths_estimate_is_reached_for_an_ordering_column_with_uneven_gaps(seed):
    x = -np.cumsum(np.random.default_rng(seed).exponential(size=200))
    model = cox("Surv(t, s) ~ x", pd.DataFrame({"t": np.arange(1.0, 201), "s": 1, "x": x / x.std()}))
    places = np.array([[0]])
    finite = newton.firth(model, places)
    assert (newton.maximise(model, places).status[0], finite.status[0]) == (newton.MONOTONE, newton.CONVERGED)
    x = model.covariates.x[0]

    def penalised(log_beta):
        """From each risk set's differences to its event, in which nothing cancels."""
        gaps = x - x[:, None]
        terms = np.triu(np.exp(np.exp(log_beta) * np.triu(gaps)))
        shares = terms / terms.sum(axis=1, keepdims=True)
        information = (shares * (gaps - np.vecdot(shares, gaps)[:, None]) ** 2).sum()
        return np.log(terms.sum(axis=1)).sum() - np.log(information) / 2

    best = np.exp(optimize.minimize_scalar(penalised, bounds=(3, 12)).x)
    assert finite.values[0, 0] == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize(
    "x", [np.r_[1e3, -np.arange(20.0)], np.r_[1e5, -np.arange(20.0)], 10.0 ** -np.arange(8)], ids=["1e3", "1e5", "tens"]
)
def test_firths_estimate_is_the_highest_of_several_maxima(x):
    model = cox("Surv(t, s) ~ x", pd.DataFrame({"t": np.arange(1.0, len(x) + 1), "s": 1, "x": x}))
    gaps = np.triu(model.covariates.x[0] - model.covariates.x[0][:, None])

    def penalised(beta):
        terms = np.triu(np.exp(beta * gaps))
        shares = terms / terms.sum(axis=1, keepdims=True)
        information = (shares * (gaps - np.vecdot(shares, gaps)[:, None]) ** 2).sum()
        return np.log(information) / 2 - np.log(terms.sum(axis=1)).sum()

    highest = max(map(penalised, np.geomspace(1e-6, 100, 500)))
    assert penalised(newton.firth(model, np.array([[0]])).values[0, 0]) == pytest.approx(highest, abs=1e-3)


@pytest.mark.parametrize("names", [{}, {0: "alive", 1: "transplant", 2: "dead"}])
def test_three_statuses_are_named_as_competing_risks(names):
    pbc = ms.example("pbc")
    pbc["status"] = pbc["status"].map(lambda code: names.get(code, code))
    with pytest.raises(DataError, match=r"competing risks.*event=.*cause-specific"):
        ms.select("Surv(time, status) ~ age", pbc)
    assert ms.select("Surv(time, status) ~ age", pbc, event=names.get(2, 2)).terms == ("age",)


def test_predictions_are_labelled_alike_by_every_verb():
    veteran = ms.example("veteran")
    chosen, mix = (verb("Surv(time, status) ~ karno", veteran) for verb in (ms.select, ms.average))
    for predict in (chosen.predict, lambda *given: mix.predict(*given, intervals=False)):
        assert list(predict(veteran[:2])) == ["estimate"]
        assert list(map(str, predict(veteran[:2], [30, 730]))) == ["30", "730"]
        assert list(predict(veteran[:2], [0.5, 730])) == [0.5, 730]
