"""False alarms, power and coverage with `cluster=`, on the pupils of nlme's MathAchieve.

    Rscript -e 'write.csv(nlme::MathAchieve, "math.csv", row.names = FALSE)'
    python benchmarks/clusters.py math.csv

Each table has the real scores of some schools, six new noise covariates measured on the schools, and the pupils' SES.
The promised rates are those of `advise` on the first table.
"""

import sys

import numpy as np
import pandas as pd

import modelsel as ms

NOISE = [f"z{j}" for j in range(6)]
FORMULA = f"MathAch ~ {' + '.join(NOISE)}"
TABLES = 200
METHODS = ["bayes", "bic"]


def draw(pupils: pd.DataFrame, schools: int, random: np.random.Generator) -> pd.DataFrame:
    chosen = pupils[pupils["School"].isin(random.choice(pupils["School"].unique(), schools, replace=False))]
    noise = random.normal(size=(schools, len(NOISE)))[pd.factorize(chosen["School"])[0]]
    return chosen.assign(**dict(zip(NOISE, noise.T, strict=True)))


def outcomes(table: pd.DataFrame) -> dict[str, float]:
    options = {"cluster": "School", "workers": 1}
    found = {method: bool(ms.select(FORMULA, table, method=method, **options).terms) for method in METHODS}
    limits = ms.average(FORMULA, table, keep=".", **options).coefficients.loc[NOISE]
    return found | {
        "bayes without cluster": bool(ms.select(FORMULA, table, method="bayes", workers=1).terms),
        "finds SES": "SES" in ms.select(f"{FORMULA} + SES", table, method="bayes", **options).terms,
        "coverage": limits.eval("lower < 0 < upper").mean(),
    }


def main(path: str) -> None:
    pupils, random, rows = pd.read_csv(path), np.random.default_rng(0), {}
    for schools in (160, 15, 10):
        tables = [draw(pupils, schools, random) for _ in range(TABLES)]
        rates = ms.advise(FORMULA, tables[0], cluster="School", methods=METHODS, replicates=400, workers=1).rates
        promised = (1 - rates.set_index("method")["spec"]).add_prefix("promised ")
        rows[schools] = pd.concat([promised, pd.DataFrame(map(outcomes, tables)).mean()])
    print(pd.DataFrame(rows).round(3))


if __name__ == "__main__":
    main(sys.argv[1])
