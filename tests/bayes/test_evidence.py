import json
import math
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import modelsel as ms

PIMA = "type ~ npreg + glu + bmi + ped"


def close(found, truth, most=0.02):
    return found.converged and abs(found.log_evidence - truth) < min(4 * found.se + 1e-3, most)


def test_goals(goals):
    weighed = ms.compare_evidence(goals)
    assert weighed.table["log_evidence"].tolist() == pytest.approx([-2105.50038, -2106.38176], abs=0.015)
    assert weighed.probabilities["poisson"] == pytest.approx(0.70711, abs=4 * weighed.table["probability_se"].max())
    factor = weighed.bayes_factor("poisson", "spread")
    assert factor.lower < factor.bayes_factor < factor.upper
    assert factor.se == pytest.approx(math.hypot(*weighed.table["log_evidence_se"]))
    assert weighed.table["probability_se"].tolist() == pytest.approx([factor.se * weighed.probabilities.prod()] * 2)


@pytest.mark.parametrize(
    ("more", "sd", "truth", "at_mode"),
    [("", 10, -257.231, -257.2516), ("+ age", 10, -259.857, -259.8858), ("", 1, -247.303, -247.3215)],
)
def test_pima(pima, more, sd, truth, at_mode):
    approximate = ms.evidence(PIMA + more, pima, prior_sd=sd, method="laplace")
    assert close(ms.evidence(PIMA + more, pima, prior_sd=sd), truth)
    assert approximate.log_evidence == pytest.approx(at_mode, abs=2e-4)
    assert approximate.se == pytest.approx(abs(truth - at_mode), abs=0.02)


@pytest.mark.parametrize(("method", "precision"), [("chib", None), ("power", 0.1), ("annealed", 0.1), ("nested", 0.5)])
def test_each_method_agrees_with_the_closed_form(cement, method, precision):
    exact = ms.evidence("y ~ x4", cement, method="exact").log_evidence
    assert close(ms.evidence("y ~ x4", cement, method=method, precision=precision), exact, 1.5)


def test_errors_match_the_spread_over_seeds(cement):
    runs = [ms.evidence("y ~ x4", cement, seed=seed, precision=0.02, workers=1) for seed in range(12)]
    assert 0.5 < np.std([run.log_evidence for run in runs], ddof=1) / np.mean([run.se for run in runs]) < 2


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - math.log(sd * math.sqrt(2 * math.pi))


HARD = {
    "against both bounds": (
        {"p": stats.beta(0.5, 0.5), "q": stats.beta(0.2, 0.2)},
        lambda t: 1000 * np.log1p(-t[:, 0]) + 30 * np.log(t[:, 1]),
        special.betaln([0.5, 30.2], [1000.5, 0.2]).sum() - special.betaln([0.5, 0.2], [0.5, 0.2]).sum(),
    ),
    "badly scaled and correlated": (
        {"a": stats.norm(0, 1e6), "b": stats.norm(0, 1e-6)},
        lambda t: normal(t[:, 0] / 1e6 + t[:, 1] * 1e6, 1, 1e-4),
        normal(1, 0, math.sqrt(2)),
    ),
    "a prior whose draws round to zero": (
        {"precision": stats.gamma(0.001, scale=1000)},
        lambda t: 4 * np.log(t[:, 0]) - 3 * t[:, 0],
        0.001 * math.log(0.001) - math.lgamma(0.001) + math.lgamma(4.001) - 4.001 * math.log(3.001),
    ),
    "two modes": (
        {"a": stats.uniform(-10, 20), "b": stats.uniform(-10, 20)},
        lambda t: np.logaddexp(normal(t, 4, 0.05).sum(axis=1), normal(t, -3, 0.3).sum(axis=1)),
        math.log(2 / 400),
    ),
    "impossible for most of the prior": (
        {"top": stats.pareto(2)},
        lambda t: np.where(t[:, 0] > 7, -20 * np.log(t[:, 0]), -np.inf),
        math.log(2 / 22) - 22 * math.log(7),
    ),
    "heavy tails, and an upper bound": (
        {"a": stats.cauchy(), "b": stats.weibull_max(1), "c": stats.Normal(mu=1, sigma=2)},
        lambda t: t[:, 1] + normal(t[:, 2], 0, 1),
        math.log(0.5) + normal(1, 0, math.sqrt(5)),
    ),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_posteriors(case):
    priors, log_likelihood, truth = HARD[case]
    assert close(ms.evidence(ms.BayesModel(case, priors, log_likelihood, vectorised=True), precision=0.01), truth, 0.04)


def test_a_joint_prior():
    def log_prior(t):
        return normal(t[:, 0] / np.sqrt(t[:, 1]), 0, 1) - np.log(t[:, 1]) / 2 - t[:, 1]

    def sample_prior(random):
        variance = random.exponential()
        return random.normal(0, math.sqrt(variance)), variance

    bounds = {"mean": None, "variance": (0, None)}
    model = ms.BayesModel(
        log_likelihood=lambda t: -np.abs(t[:, 0]),
        **{"log_prior": log_prior, "sample_prior": sample_prior, "parameters": bounds, "vectorised": True},
    )
    truth = math.log(2 - math.sqrt(2))  # The mean's margin is a Laplace distribution of rate √2.
    assert close(ms.evidence(model), truth)
    assert close(ms.evidence(model, method="nested"), truth, 0.3)


def test_nested_sampling_gets_the_priors_quantiles(goals):
    target, scores = goals[1].target, np.array([-1.2345, 3.21])
    expected = stats.gamma.ppf(special.ndtr(scores), [25, 1], scale=0.1)
    assert target.to_parameters(target.from_scores()(scores)) == pytest.approx(expected, rel=1e-5)


def test_overflow_under_a_vague_prior_is_no_mistake():
    def log_likelihood(theta):
        rate = np.exp(theta[0])
        return 30 * np.log(rate) - 10 * rate  # NaN where the rate overflows

    model = ms.BayesModel("counts", {"log rate": stats.norm(0, 1000)}, log_likelihood)
    assert close(ms.evidence(model), math.lgamma(30) - 30 * math.log(10) + normal(1.1, 0, 1000))


@pytest.fixture(scope="module")
def conjugate():
    """A model, 4 × 500 exact draws from its posterior, and its log evidence."""
    priors = {"b[0]": stats.norm(0, 1), "rate": stats.expon()}
    model = ms.BayesModel("m", priors, lambda t: normal(t[:, 0], 2, 1) + 3 * np.log(t[:, 1]) - t[:, 1], vectorised=True)
    random = np.random.default_rng(1)
    draws = np.stack([random.normal(1, math.sqrt(0.5), (4, 500)), random.gamma(4, 0.5, (4, 500))], axis=2)
    return model, draws, normal(2, 0, math.sqrt(2)) + math.log(6 / 16)


def test_given_draws_in_each_form(conjugate):
    model, draws, truth = conjugate
    table = pd.DataFrame(draws.reshape(-1, 2), columns=model.parameters).assign(chain__=np.repeat(range(4), 500))
    variables = {"rate": draws[:, :, 1], "b": draws[:, :, :1]}
    pymc = SimpleNamespace(data_vars={name: SimpleNamespace(values=values) for name, values in variables.items()})
    emcee = np.concatenate([np.full((250, 4, 2), 50.0), draws.swapaxes(0, 1)])
    forms = [draws, draws.swapaxes(0, 1), table, variables, SimpleNamespace(posterior=pymc)]
    forms += [SimpleNamespace(draws_pd=lambda: table), SimpleNamespace(get_chain=lambda: emcee)]
    found = [ms.evidence(model, draws=form) for form in forms]
    assert [each.log_evidence for each in found] == pytest.approx([found[0].log_evidence] * len(forms), abs=1e-9)
    assert close(found[0], truth)
    assert close(ms.evidence(model, draws=draws.reshape(-1, 2), method="chib"), truth, 0.04)


def test_draws_that_are_not_the_posterior_are_flagged(conjugate):
    model, draws, _ = conjugate
    shifted = ms.evidence(model, draws=draws + np.array([1.0, 0]))
    apart = ms.evidence(model, draws=draws + np.arange(4)[:, None, None])
    assert not shifted.converged
    assert "do not match" in shifted.notes[0]
    assert any("chains disagree" in note for note in apart.notes)


def test_unusable_draws(conjugate):
    model, draws, _ = conjugate
    for given, message in [
        (draws[:, :10], "too few"),
        (draws[0, :5], "1 × 5 draws are too few"),
        (draws[:, :, :1], r"Give \(draws, 2\)"),
        (-draws, "no density"),
        ({"rate": draws[:, :, 1]}, r"lack b\[0\]"),
        (np.ones((500, 2)), "stuck"),
        ([["a", "b"]], "as numbers"),
    ]:
        with pytest.raises(ms.DataError, match=message):
            ms.evidence(model, draws=given)
    with pytest.raises(ms.OptionError, match="cannot use given draws"):
        ms.evidence(model, draws=draws, method="power")


@pytest.mark.parametrize("options", [{"method": "harmonic"}, {"precision": 1e-4, "effort": 1e-3}])
def test_a_failure_reaches_all_that_is_made_from_it(cement, options):
    bad = ms.evidence("y ~ x4", cement, **options)
    good = [ms.evidence(formula, cement, method="exact") for formula in ("y ~ x2", "y ~ x1")]
    weighed = ms.compare_evidence([*good, bad])
    made = [bad, bad.against(good[0]), good[0].against(bad), weighed, weighed.bayes_factor("y ~ x1", "y ~ x4")]
    assert not any(each.converged for each in made)
    assert all("Not converged" in repr(each) and each.notes for each in made)
    assert good[0].against(bad).se == bad.se
    assert (weighed.table["probability_se"] > 0).all()
    assert weighed.bayes_factor("y ~ x1", "y ~ x2").converged


def test_models_without_parameters_and_far_apart():
    models = [
        ms.BayesModel(name, {}, lambda _, value=value: value) for name, value in [("a", -3e5), ("b", 0), ("c", 0)]
    ]
    weighed = ms.compare_evidence(models, model_prior={"a": 1, "b": 1, "c": 3})
    assert weighed.probabilities.to_dict() == pytest.approx({"a": 0, "b": 0.25, "c": 0.75})


def test_results_repeat_and_travel(goals, pima):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    one, four = (ms.evidence(PIMA, pima, workers=workers, precision=0.01) for workers in (1, 4))
    assert one.log_evidence == four.log_evidence
    found = pickle.loads(pickle.dumps(ms.evidence(goals[0])))
    assert json.loads(json.dumps(found.to_dict()))["posterior"]["mean"]["estimate"] == pytest.approx(2.524, abs=0.01)
    assert list(found.draws) == ["mean"]
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_a_missing_library_is_named(goals, monkeypatch):
    monkeypatch.setitem(sys.modules, "dynesty", None)
    with pytest.raises(ms.ModelselError, match=r"dynesty.*\[bayes\]"):
        ms.evidence(goals[0], method="nested")


@pytest.mark.parametrize(
    ("log_likelihood", "message"),
    [
        (lambda t: math.nan, "is NaN at a = "),
        (lambda t: np.log(t[0] + 1), "is NaN at a = -"),
        (lambda t: math.inf, r"is \+inf"),
        (lambda t: -math.inf, "likelihood is zero"),
        (lambda t: None, "must return a number"),
        (lambda t: t[1], "as one array"),
    ],
)
def test_a_faulty_likelihood(log_likelihood, message):
    with pytest.raises(ms.ModelselError, match=message):
        ms.evidence(ms.BayesModel("m", {"a": stats.norm()}, log_likelihood))


def joint(log_prior, sample_prior=lambda random: random.normal()):
    return {"log_prior": log_prior, "sample_prior": sample_prior, "parameters": ["a"]}


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"priors": {"a": stats.uniform(0, np.inf)}}, "improper"),
        ({"priors": {"a": stats.norm(0, np.inf)}}, "improper"),
        ({"priors": {"a": stats.gamma(0)}}, "improper"),
        ({"priors": {"a": stats.poisson(3)}}, "continuous scipy distribution"),
        ({"priors": {"a": stats.norm([0, 1])}}, "of one variable"),
        ({"priors": {"a": None}}, "continuous scipy distribution"),
        (joint(lambda t: 0.0, None), "improper prior has no sampler"),
        (joint(lambda t: 0.0), "improper"),
        (joint(lambda t: -(t[0] ** 2) / 2), "normalising constant.*0.9"),
        (joint(lambda t: -t[0] if t[0] > 0 else -np.inf), "rule out"),
    ],
)
def test_a_faulty_prior(prior, message):
    with pytest.raises(ms.ModelselError, match=message):
        ms.BayesModel("m", log_likelihood=sum, **prior)


def test_faulty_calls(goals, cement):
    for call, message in [
        (lambda: ms.compare_evidence([]), "empty list"),
        (lambda: ms.compare_evidence([goals[0]] * 2), "its own name"),
        (lambda: ms.compare_evidence(goals, model_prior=[1]), "each of poisson, spread"),
        (lambda: ms.compare_evidence(["y ~ x1", "log(y) ~ x1"], cement), "different data"),
        (lambda: ms.evidence(goals), "compare_evidence"),
        (lambda: ms.evidence(goals[0], method="brige"), "Did you mean 'bridge'"),
        (lambda: ms.evidence(goals[0], method="exact"), "closed form"),
        (lambda: ms.evidence(goals[0], prior_sd=1), "no model is a formula"),
        (lambda: ms.evidence("y ~ x1"), "needs a table"),
        (lambda: ms.evidence("y ~ x1", cement, prior_sd=np.inf), "finite number"),
        (lambda: ms.evidence("y ~ x1", cement, prior_sd={"x11": 1}), "Did you mean 'x1'"),
        (lambda: ms.evidence("y ~ x1", cement, prior_sd=[1, 2, 3]), "for Intercept, x1"),
        (lambda: ms.evidence("y ~ x1", cement, keep="x1"), "all its terms"),
    ]:
        with pytest.raises(ms.ModelselError, match=message):
            call()
