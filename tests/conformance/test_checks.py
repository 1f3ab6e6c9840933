import numpy as np
from scipy import special

import modelsel as ms
from modelsel.models.general.problem import ModelProblem

OWN_CHECKS = {
    "cox": {"proportional_hazards"},
    "zero-inflated-poisson": {"dispersion", "zeros"},
    "zero-inflated-negative-binomial": {"dispersion", "zeros"},
    "beta": {"variance"},
    "student-t": {"variance"},
}


def test_a_class_has_its_checks_and_passes_them_on_its_own_data(case):
    checks = ms.select(case.formula, case.data, **case.options).checks
    assert set(checks.index) == {"linearity", "clustering", "influence", *OWN_CHECKS.get(case.name, ())}
    assert checks["passed"].all()
    assert checks.equals(ms.average(case.formula, case.data, **case.options).checks)


def test_a_curve_is_found(case, monkeypatch):
    root = np.sqrt(case.data["dose"] - case.data["dose"].min())
    data = case.data.assign(dose=root * np.sign(case.data["noise"]))  # Its effect is a parabola.
    assert ms.select(case.formula, data, **case.options).checks.loc["linearity", "columns"] == ("dose",)
    monkeypatch.setattr(ModelProblem, "clusters", np.arange(len(data)) // 2)
    assert ms.select(case.formula, case.data, **case.options).checks["passed"].all()


def test_rows_that_were_entered_four_times_are_clustered(case):
    data = case.data.assign(person=case.data.index).loc[case.data.index[:80].repeat(4)]
    assert ms.select(case.formula, data, **case.options).checks.loc["clustering", "columns"] == ("person",)


def test_a_slip_is_found_among_clustered_rows(monkeypatch, random):
    x = random.normal(size=100)
    data = {"x": x, "y": special.expit(x + 0.1 * random.normal(size=100)) / 10}
    monkeypatch.setattr(ModelProblem, "clusters", np.arange(100) // 2)
    assert ms.select("y ~ x", data, family="beta").checks.loc["influence", "passed"]
    data["y"][x.argmin()] = 0.95
    assert not ms.select("y ~ x", data, family="beta").checks.loc["influence", "passed"]
