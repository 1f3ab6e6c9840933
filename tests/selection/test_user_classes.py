"""A user's model class: its checks, survival times, intervals and comparisons."""

import numpy as np
import pytest
from scipy import special, stats

import modelsel as ms

VETERAN = ms.example("veteran")
FORMULA = "Surv(time, status) ~ karno"


class Uncensored(ms.Model):
    name, title, ratio, prediction_scale = "exponential", "exponential regression", "hazard ratio", "log"

    def log_densities(self, parameters):
        hazards = Uncensored.predict(self, parameters, self.covariates)[:, :, 0]
        return np.log(hazards) - hazards * self.outcome.values

    def predict(self, parameters, covariates):
        return np.exp(parameters[:, :1, None] + self.linear_predictors(parameters, covariates)).mT


class Censored(Uncensored):
    def log_densities(self, parameters):
        hazards = self.predict(parameters, self.covariates)[:, :, 0]
        return self.outcome.events * np.log(hazards) - hazards * self.outcome.values


def test_censored_exponential_times_fit_as_poisson_counts_do():
    found = ms.select(FORMULA, VETERAN, family=Censored, method="full")
    counts = ms.select("status ~ karno + offset(log(time))", VETERAN, family="poisson", method="full")
    assert found.coefficients.to_numpy() == pytest.approx(counts.coefficients.to_numpy(), rel=1e-3)
    assert "137 rows, 128 events" in str(found)
    compared = ms.compare([FORMULA], VETERAN, family=Censored, method="bic")
    assert compared.table.score[0] == pytest.approx(-2 * found.loglik + 2 * np.log(128))


@pytest.mark.parametrize(
    ("family", "formula", "message"),
    [
        (Uncensored, FORMULA, "ignores the censoring"),
        (Censored, "Surv(time / 2, time, status) ~ karno", "ignores the times of entry"),
        (Censored, f"{FORMULA} + strata(celltype)", "ignores the strata"),
        (Censored, "Surv(time - 5, status) ~ karno", "has the negative time"),
        (Censored, "Surv(time, status + trt) ~ karno", "Say which is the event"),
    ],
)
def test_survival_times_that_a_class_cannot_fit_are_refused(family, formula, message):
    with pytest.raises(ms.ModelselError, match=message):
        ms.select(formula, VETERAN, family=family)


def test_a_full_likelihood_is_not_ranked_against_a_partial_one():
    with pytest.raises(ms.DataError, match="full likelihood of survival times and the other's a partial"):
        ms.compare([FORMULA] * 2, VETERAN, family=[Censored, "cox"])


def test_a_density_of_whole_numbers_is_ranked_against_another():
    table = ms.compare(["time ~ karno"] * 2, VETERAN, family=[Uncensored, "gamma"]).table
    assert sorted(table.k) == [2, 3]


@pytest.mark.parametrize(
    ("method", "wrong", "message"),
    [
        ("start", lambda self: np.zeros(2), r"start must give an array of \(baseline\)"),
        ("log_densities", lambda self, p: Uncensored.log_densities(self, p).sum(axis=1), r"\(models, rows\)"),
        ("predict", lambda self, p, x: Uncensored.predict(self, p, x)[:, :, 0], r"\(models, rows, outputs\)"),
        ("log_densities", lambda self, p: p[:, :1] + np.log(self.outcome.values - 100), "row labelled 0.* is 72"),
    ],
)
def test_a_faulty_method_is_named(method, wrong, message):
    with pytest.raises(ms.ModelselError, match=message):
        ms.select("time ~ karno", VETERAN, family=type("Faulty", (Uncensored,), {method: wrong}))


def test_averaged_intervals_are_made_on_the_scale_that_the_class_names():
    found = ms.average("time ~ karno", VETERAN, family=Uncensored).predict(VETERAN.head(3))
    assert np.sqrt(found.lower * found.upper).to_numpy() == pytest.approx(found.adjusted_estimate.to_numpy())


class Counts(Uncensored):
    response_kinds, discrete = ("numbers",), True

    def log_densities(self, parameters):
        means = self.predict(parameters, self.covariates)[:, :, 0]
        return stats.poisson.logpmf(self.outcome.values, means)


@pytest.mark.parametrize(("formula", "message"), [(FORMULA, "is a survival response"), ("celltype ~ karno", "is text")])
def test_a_class_refuses_the_kinds_of_response_that_it_does_not_name(formula, message):
    with pytest.raises(ms.ModelselError, match=message):
        ms.select(formula, VETERAN, family=Counts)


def test_a_discrete_class_is_ranked_against_probabilities_and_not_against_densities():
    table = ms.compare(["age ~ karno"] * 2, VETERAN, family=[Counts, "poisson"], method="aic").table
    assert table["delta"].max() < 1e-4
    with pytest.raises(ms.DataError, match="a probability and the other's a density"):
        ms.compare(["age ~ karno"] * 2, VETERAN, family=[Counts, "gaussian"])


class Weibull(Uncensored):
    """It has no start, and at zeros its hazard is one a unit of time."""

    name, title, baseline = "weibull", "Weibull regression", ("Intercept", "log(shape)")

    def log_densities(self, parameters):
        rates = self.predict(parameters, self.covariates)[:, :, 0]
        shape, times = np.exp(parameters[:, 1:2]), self.outcome.values
        return self.outcome.events * np.log(rates * shape * times ** (shape - 1)) - rates * times**shape

    def simulate(self, parameters, random):
        rates = self.predict(parameters[None], self.covariates)[0, :, 0]
        times = (random.exponential(size=len(rates)) / rates) ** np.exp(-parameters[1])
        return self.with_times(np.minimum(times, 200), times <= 200)


@pytest.mark.parametrize("unit", [1e-4, 24, 86400])
def test_a_class_without_a_start_gives_the_same_effects_in_any_unit_of_time(unit):
    years, other = (
        ms.select(FORMULA, VETERAN.assign(time=VETERAN["time"] * factor), family=Weibull, method="full")
        for factor in (1 / 365, unit)
    )
    assert (other.estimator, other.separation) == ("maximum likelihood", ())
    assert other.coefficients[1:].to_numpy() == pytest.approx(years.coefficients[1:].to_numpy(), rel=2e-3, abs=1e-5)


def test_a_class_of_survival_times_can_simulate_its_censoring():
    advice = ms.advise(f"{FORMULA} + age", VETERAN, family=Weibull, methods=["bic"], replicates=4, workers=1)
    assert advice.choices["bic"] == ("karno",)
    assert advice.rates.set_index("method").loc["bic", "found"] >= 0.5


def test_a_class_without_survival_curves_is_told_what_it_lacks():
    with pytest.raises(ms.OptionError, match="needs the methods survival and survival_variance"):
        ms.select(FORMULA, VETERAN, family=Censored).predict(VETERAN, times=[30])


class Tobit(ms.Model):
    """A normal response with a known spread, which is recorded as zero if it is negative."""

    name, title = "tobit", "tobit regression"

    def log_densities(self, parameters):
        z = self.outcome.values - self.predict(parameters, self.covariates)[:, :, 0]
        return np.where(self.outcome.values > 0, stats.norm.logpdf(z), special.log_ndtr(z))

    def predict(self, parameters, covariates):
        return (parameters[:, :1, None] + self.linear_predictors(parameters, covariates)).mT

    def simulate(self, parameters, random):
        return self.with_values(random.normal(self.predict(parameters[None], self.covariates)[0, :, 0]).clip(0))


def test_responses_that_pile_up_at_a_limit_pass_the_check_of_variance():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    chosen = ms.select("y ~ x", {"x": x, "y": random.normal(x).clip(0)}, family=Tobit)
    assert chosen.checks.loc["variance", "passed"]


def test_a_scenario_refuses_a_survival_class_of_ones_own():
    class Times(Weibull):
        response_kinds = ("survival",)

    with pytest.raises(ms.OptionError, match="no times or censoring"):
        ms.study(ms.Scenario(family=Times), methods=["bic"], replicates=2)
