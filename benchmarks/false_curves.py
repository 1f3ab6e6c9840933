"""How often `bayes` reports a curve where every effect is straight."""

import numpy as np
import pandas as pd

import modelsel as ms

# The response, the rows, the columns, how many have an effect, its slope, and the number of tables.
SETTINGS = [
    ("Gaussian", 100, 5, 5, 0.5, 100),
    ("Gaussian", 100, 10, 10, 0.5, 400),
    ("Gaussian", 100, 15, 15, 0.5, 100),
    ("Gaussian", 400, 6, 3, 0.3, 100),
    ("Gaussian", 2000, 6, 6, 0.3, 100),
    ("binary", 200, 10, 10, 0.7, 100),
]


def has_false_curve(seed, response, rows, columns, effects, slope):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)) if seed % 2 else random.exponential(size=(rows, columns)) - 1
    eta = slope * x[:, :effects].sum(axis=1)
    y = eta + random.normal(size=rows) if response == "Gaussian" else (eta > random.logistic(size=rows)).astype(int)
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    shapes = ms.select("y ~ .", table, method="bayes", curves=True, effort=0.05, workers=1).shapes
    return (shapes["shape"] == "curved").any()


if __name__ == "__main__":
    for *setting, tables in SETTINGS:
        share = np.mean([has_false_curve(seed, *setting) for seed in range(tables)])
        print("|", *(f"{value} |" for value in (*setting, tables, f"{share:.0%}")))
