"""How often the checks of fit fail on well-specified tables, and the coverage of intervals under unequal variances.

python benchmarks/checks.py alarms [TABLES]
python benchmarks/checks.py coverage [TABLES]
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy import special

import modelsel as ms
from modelsel.models.adjusted import adjust
from modelsel.models.glm.families import GAUSSIAN
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.space import Space

SIZES = ((40, 3), (200, 8), (100, 60), (2000, 8))
FAMILIES = (
    "gaussian",
    "binomial",
    "poisson",
    "negative-binomial",
    "gamma",
    "cox",
    "ordinal",
    "multinomial",
    "beta",
    "zero-inflated-poisson",
    "zero-inflated-negative-binomial",
)
SPREADS = {
    "equal": lambda x: np.ones(len(x)),
    "exp(x/2)": lambda x: np.exp(x[:, 0] / 2),
    "exp(x/4)": lambda x: np.exp(x[:, 0] / 4),
    "|x|": lambda x: np.abs(x[:, 0]),
    "3 times in a fifth": lambda x: 1 + 2 * x[:, 1],
    "as a skewed column": lambda x: np.sqrt(x[:, 2]),
}


def columns(random, n, p):
    """Normal columns, except for a binary second one, a skewed third and a fourth of whole numbers."""
    x = random.standard_normal((n, max(p, 4)))
    x[:, 1], x[:, 2], x[:, 3] = np.arange(n) % 5 == 0, np.exp(0.7 * x[:, 2]), np.rint(4 * x[:, 3])
    return x[:, :p]


def response(random, family, eta):
    n, mean, share = len(eta), np.exp(0.7 + eta), special.expit(eta)
    counts = random.poisson(mean * (random.gamma(2, 0.5, n) if "negative" in family else 1))
    draws = {
        "gaussian": eta + random.standard_normal(n),
        "binomial": random.binomial(1, special.expit(eta - 0.7)),
        "gamma": random.gamma(2, mean / 2),
        "cox": random.exponential(1 / mean),
        "ordinal": np.digitize(eta + random.logistic(size=n), [-1, 0, 1]),
        "multinomial": (np.outer(eta, [0, 1, -1]) + random.gumbel(size=(n, 3))).argmax(axis=1),
        "beta": random.beta(10 * share, 10 * (1 - share)).clip(1e-12, 1 - 1e-12),
    }
    return draws.get(family, counts * (random.random(n) > 0.25 * family.startswith("zero")))


def alarms(tables):
    for family in FAMILIES:
        shares, failures = [], Counter()
        for n, p in SIZES:
            failed = 0
            for seed in range(tables):
                random = np.random.default_rng([seed, n, p, FAMILIES.index(family)])
                x = columns(random, n, p)
                y = response(random, family, 0.5 * x[:, 0] + 0.5 * x[:, 1] - 0.2 * x[:, 2])
                data = pd.DataFrame(x).add_prefix("x").assign(y=y, status=random.random(n) < 0.7)
                data["site"], data["pair"] = random.integers(12, size=n), np.arange(n) // 2
                left = "Surv(y, status)" if family == "cox" else "y"
                formula = f"{left} ~ {' + '.join(data.columns[:p])}"
                checks = ms.select(formula, data, family=family, search="forward", top=1, workers=1).checks
                failed += not checks["passed"].all()
                failures.update(checks.index[~checks["passed"]])
            shares.append(f"{failed / tables:6.1%}")
        print(f"{family:32}", *shares, dict(failures), flush=True)


def coverage(tables):
    """Of the least covered of the first three coefficients, and the mean length beside that of the usual interval."""
    for n, p in ((30, 3), (60, 5), (100, 5), (400, 8)):
        for name, spread in SPREADS.items():
            covered, usual, length = np.zeros(3), np.zeros(3), 0.0
            for seed in range(tables):
                random = np.random.default_rng([seed, n])
                x = columns(random, n, p)
                y, design = spread(x) * random.standard_normal(n), np.vstack([np.ones(n), x.T])
                adjustment = adjust(GLMProblem.plain(GAUSSIAN, Space.of([1] * (p + 1)), design[None].copy(), y[None]))
                estimate, se = adjustment.estimate(np.eye(p + 1)[1:4])
                plain = np.sqrt(adjustment.fit_for().covariances[0].diagonal()[1:4])
                t = special.stdtrit(adjustment.df, 0.975)
                covered, usual = covered + (np.abs(estimate) < t * se), usual + (np.abs(estimate) < t * plain)
                length += np.mean(se / plain)
            print(
                f"{n:5} rows, {name:20} covers {covered.min() / tables:.1%} (usual {usual.min() / tables:.1%}), "
                f"length {length / tables:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    {"alarms": alarms, "coverage": coverage}[sys.argv[1]](int(sys.argv[2]) if len(sys.argv) > 2 else 200)
