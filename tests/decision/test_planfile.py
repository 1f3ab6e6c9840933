import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelsel as ms
from modelsel.cli import run
from modelsel.decision.planfile import read_plan

PLAN = """
replicates = 40
seed = 3
methods = ["bic", "aic"]
loss = ["detect", {name = "strict", false_alarm = 9}]
store = "runs.sqlite"

[scenario]
n = [30, 60]
covariates = 3
correlation = [0, 0.5]
"""


def test_a_file_gives_the_study_that_it_describes(tmp_path, capsys):
    (tmp_path / "plan.toml").write_text(PLAN, encoding="utf-8-sig")
    scenarios = [ms.Scenario(n=n, covariates=3, correlation=r) for n in (30, 60) for r in (0, 0.5)]
    expected = ms.study(scenarios, methods=["bic", "aic"], replicates=40, seed=3, loss="detect")
    runs = ms.study(tmp_path / "plan.toml")
    assert runs.ranking.equals(expected.ranking)
    assert runs.rank("strict").equals(expected.rank(ms.Loss(0.5, 1, 9, 1)))
    assert list(runs.grid.columns) == ["scenario", "n", "correlation"]

    assert run(["study", str(tmp_path / "plan.toml"), "--replicates", "50", "--json"]) == 0
    direct = json.loads(capsys.readouterr().out)
    assert run(["results", str(tmp_path / "runs.sqlite"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == direct
    assert direct["replicates"] == 50


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicates", "replicats", "'replicats'. Did you mean 'replicates'"),
        ("seed = 3", "n = 3", r"'n'. Put it under \[scenario\]"),
        ("covariates", "seed", "seed is for the whole study"),
        ("covariates", "covariats", r"\[scenario\]: .* Did you mean 'covariates'"),
        ("[30, 60]", "[30, 2.5]", "n must be a whole number"),
        ("[30, 60]", "[]", "n is an empty list"),
        ("false_alarm", "alarm", "has no 'alarm'"),
        ('"aic"', """'__import__("os")'""", "There is no method"),
        ("covariates = 3", """generator = '__import__("os").getcwd'""", "generator must be a Python function"),
        ('"aic"', '"qaic"', "qaic is for a poisson or binomial response"),
        ("= 40", "= ", "as TOML: .*line 2"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, old, new, message):
    (tmp_path / "plan.toml").write_text(PLAN.replace(old, new))
    with pytest.raises(ms.OptionError, match=f"plan.toml.*{message}"):
        ms.study(tmp_path / "plan.toml")
    assert not (tmp_path / "runs.sqlite").exists()


ATOMS = ["0", "1", "2", "5", "-1", "0.5", "nan", "inf", "1e400", "9" * 400, "true", "2020-01-01", "''", "'bic'", "'x1'"]
VALUES = st.recursive(
    st.sampled_from([*ATOMS, "'binomial'", "'predict'", "'floor'", "'blocks'"]),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.tuples(st.sampled_from(["name", "preset", "prior", "a"]), inner).map(
            lambda pair: f"{{{' = '.join(pair)}}}"
        )
    ),
    max_leaves=4,
)
TOP = ["methods", "loss", "seed", "max_terms", "effort", "prediction", "shrunken", "target"]


@settings(max_examples=400)
@given(st.dictionaries(st.sampled_from([*TOP, *ms.Scenario().plain()]), VALUES, min_size=1, max_size=2))
def test_any_value_gives_a_result_or_a_clear_error(tmp_path, values):
    values = {"methods": "'bic'", "n": "12"} | values
    top, inner = ([f"{k} = {v}" for k, v in values.items() if (k in TOP) == side] for side in (True, False))
    (tmp_path / "plan.toml").write_text("\n".join([*top, "[scenario]", *inner]))
    with contextlib.suppress(ms.ModelselError):
        runs = ms.study(tmp_path / "plan.toml", replicates=2)
        assert runs.rates["spec"].between(0, 1).all()
        assert "replicates" in str(runs)


@given(
    st.fixed_dictionaries(
        {"n": st.integers(12, 40), "covariates": st.integers(2, 4)},
        optional={"correlation": st.sampled_from([0.0, 0.5]), "family": st.sampled_from(["gaussian", "poisson"])},
    ),
    st.integers(0, 9),
)
@settings(max_examples=15)
def test_any_valid_file_is_run_as_it_is_written(tmp_path, scenario, seed):
    lines = [f"seed = {seed}", "methods = 'bic'", "[scenario]", *(f"{k} = {v!r}" for k, v in scenario.items())]
    (tmp_path / "plan.toml").write_text("\n".join(lines))
    expected = ms.study(ms.Scenario(**scenario), methods=["bic"], replicates=6, seed=seed)
    assert ms.study(tmp_path / "plan.toml", replicates=6).rates.equals(expected.rates)


def test_the_bundled_study_covers_the_papers_ground():
    plan = read_plan("example:karhunen")
    assert {(one.family, one.n) for one in plan["scenarios"]} >= {("gaussian", 50), ("binomial", 2000)}
    assert (plan["replicates"], len(plan["loss"])) == (2000, 4)
