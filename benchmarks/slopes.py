"""The calibration slopes that `validate` estimates for a Cox model, beside the slope on new rows.

    python benchmarks/slopes.py TABLES

A table is 276 rows, as many as pbc's complete cases. The new rows are those of the population that it was drawn from.
"""

import sys

import numpy as np
import pandas as pd

import modelsel as ms

ROWS, NEW_ROWS = 276, 4000


def like_pbc(random):
    """Rows of pbc, with times drawn from its full model, of which 40% end in an event."""
    pbc = ms.example("pbc").dropna()
    fitted = ms.select("Surv(time, status == 2) ~ .", pbc, method="full")
    rows = pbc.sample(20_000, replace=True, random_state=random, ignore_index=True)
    times = random.exponential(1 / fitted.predict(rows).iloc[:, 0] ** 0.9)
    ends = random.uniform(0, 1.1, len(rows))
    return rows.assign(time=np.minimum(times, ends), status=(times < ends).astype(int))


def slopes(population, method, random):
    rows = population.sample(frac=1, random_state=random)
    table, new = rows[:ROWS], rows[ROWS:][:NEW_ROWS]

    def validate(**options):
        return ms.validate("Surv(time, status) ~ .", table, method=method, workers=1, **options).table.iloc[-1]

    default = validate(replicates=5, test=new)
    return {
        "new rows": default["test"],
        "default": default["corrected"],
        "held out alone": validate(folds=np.arange(ROWS) % 10)["corrected"],
        "bootstrap": validate(resampling="bootstrap", replicates=50)["corrected"],
    }


def compare(name, population, method, tables):
    random = np.random.default_rng(1)
    found = pd.DataFrame([slopes(population, method, random) for _ in range(tables)])
    errors = found.sub(found["new rows"], axis=0)
    summary = {
        "mean": found.mean(),
        "bias": errors.mean(),
        "its error": errors.sem(),
        "rmse": errors.pow(2).mean() ** 0.5,
    }
    print(f"{name}, {method}\n{pd.DataFrame(summary).round(3)}", flush=True)


if __name__ == "__main__":
    compare("like pbc", like_pbc(np.random.default_rng(0)), "full", int(sys.argv[1]))
