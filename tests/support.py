"""Slow, obvious twins of the fast paths, and the values that R gave."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import modelsel as ms
from modelsel.data import build_design

FROM_R = json.loads((Path(__file__).parent / "reference" / "expected.json").read_text())


def load(name):
    """A bundled example, or a table that only the tests use."""
    path = Path(__file__).parent / "reference" / f"{name}.csv"
    return pd.read_csv(path) if path.exists() else ms.example(name)


def as_set(terms):
    """Terms without regard to their order, or to the order within an interaction."""
    return frozenset(frozenset(term.split(":")) for term in terms)


def correlated(random, n, p, correlation):
    root = np.linalg.cholesky(correlation ** np.abs(np.subtract.outer(np.arange(p), np.arange(p))))
    return pd.DataFrame(random.normal(size=(n, p)) @ root.T, columns=[f"x{j + 1}" for j in range(p)])


def respond(random, eta, family):
    eta = np.asarray(eta, float)
    if family in ("poisson", "negative-binomial", "gamma"):
        mean = np.exp(1 + eta) * (1 if family == "poisson" else random.gamma(3, 1 / 3, len(eta)))
        return mean if family == "gamma" else random.poisson(mean)
    return eta + random.normal(size=len(eta)) if family == "gaussian" else random.binomial(1, special.expit(eta))


def orthonormal(x):
    left, singular, _ = np.linalg.svd(x / np.maximum(np.linalg.norm(x, axis=0), 1e-300), full_matrices=False)
    return left[:, singular > 1e-10]


def loglik(q, y, family):
    """The greatest log-likelihood on the orthonormal columns q."""
    if family == "gaussian":
        rss = np.sum((y - q @ (q.T @ y)) ** 2)
        return -len(y) / 2 * (math.log(2 * math.pi * max(rss, 1e-300) / len(y)) + 1)

    def value(eta):
        return -np.logaddexp(0, (1 - 2 * y) * eta).sum()

    eta = np.zeros(len(y))
    for _ in range(200):
        mean = special.expit(eta)
        step = q @ np.linalg.solve((q.T * mean * (1 - mean)) @ q + 1e-14 * np.eye(q.shape[1]), q.T @ (y - mean))
        while value(eta + step) < value(eta) - 1e-12:
            step /= 2
        eta, gain = eta + step, value(eta + step) - value(eta)
        if gain < 1e-11:
            break
    return value(eta)


def penalty(method, k, n):
    correction = n / (n - k - 1) if n - k - 1 > 0 else math.inf
    return {
        "aic": 2 * k,
        "aicc": 2 * k * correction,
        "bic": k * math.log(n),
        "bicc": k * math.log(n) * correction,
    }[method]


def brute_force(formula, data, family, method, keep=(), max_terms=math.inf):
    """The score of every model of the space, by its set of term names."""
    design = build_design(formula, data)
    y, terms = design.response.to_numpy(float), design.terms
    forced = {t for name in keep for t in (design.find_term(name), *terms[design.find_term(name)].lower)}

    def basis(model):
        return orthonormal(np.column_stack([np.ones(len(y)), *(design.matrix[:, terms[t].columns] for t in model)]))

    scores, free = {}, [t for t in range(len(terms)) if t not in forced]
    for chosen in itertools.chain(*(itertools.combinations(free, size) for size in range(len(free) + 1))):
        model = forced | set(chosen)
        needed = {lower for t in model for lower in terms[t].lower}
        if len(model) > max_terms or not needed <= model:
            continue
        q = basis(model)
        k = q.shape[1] + (family == "gaussian")
        if k > len(y) or any(basis(model - {t}).shape[1] == q.shape[1] for t in set(chosen) - needed):
            continue
        score = -2 * loglik(q, y, family) + penalty(method, k, len(y))
        if score < math.inf:
            scores[frozenset(terms[t].name for t in model)] = score
    return scores
