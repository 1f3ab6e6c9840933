"""The lasso's linear algebra against numpy's."""

import numpy as np
import pytest

from modelsel.kernels import compiling, inverse, linalg, screening


@compiling.kernel
def products(x, columns, beta, w, eta, sums, gram):
    linalg.add_columns(x, columns, beta, eta)
    linalg.column_products(x, columns, w, sums)
    linalg.weighted_gram(x, columns, w, 0, gram)


@compiling.kernel
def change(kept, border, diagonal, leaving, vector, out):
    accepted = inverse.append(kept, border, diagonal)
    if leaving >= 0:
        inverse.remove(kept, leaving, len(border) + 1)
    inverse.solve(kept, vector, out)
    return accepted


@compiling.kernel
def screened(screen, x, start, scores, dues, out):
    screening.round_columns(screen, x, 0)
    screening.start_bounds(screen, 0, x, start, scores[0])
    for step in range(len(scores)):
        count, _ = screening.likely_terms(screen, 0, x, start, scores[step], dues[step], 1.0)
        for a in range(count):
            out[screen.listed[0, a]] = step


@pytest.mark.parametrize("k", [0, 1, 2, 13, 101])
def test_products_of_any_length_touch_nothing_beyond_it(random, k):
    for n in [*range(35), 1100]:
        x, eta = random.normal(size=(120, n + 20)), random.normal(size=n + 20)
        x[:, n:] = np.nan
        columns, beta, w = random.permutation(120)[:k], random.normal(size=k), random.random(n)
        used, expected, sums, gram = x[columns, :n], eta.copy(), np.empty(k), np.zeros((k, k))
        expected[:n] += beta @ used
        products(x, columns, beta, w, eta[:n], sums, gram)
        np.testing.assert_allclose(eta, expected, atol=1e-11)
        np.testing.assert_allclose(sums, used @ w, atol=1e-11)
        np.testing.assert_allclose(gram, np.tril(used * w @ used.T), atol=1e-11)


def test_the_inverse_stays_accurate_through_many_changes(random):
    x = random.normal(size=(600, 80)) + 10 * random.normal(size=80)
    gram, kept, active = x @ x.T, inverse.Inverse(np.full((60, 64), np.nan), np.arange(60), np.empty(60)), []
    for new in range(len(x)):
        border, leaving = (
            gram[new, active],
            random.integers(len(active) + 1) if new % 3 == 2 or len(active) > 50 else -1,
        )
        active = [column for place, column in enumerate([*active, new]) if place != leaving]
        vector, out = random.normal(size=len(active)), np.empty(len(active))
        assert change(kept, border, gram[new, new], int(leaving), vector, out)
        np.testing.assert_allclose(gram[np.ix_(active, active)] @ out, vector, atol=1e-9)
    aliased = x[active[0]] - x[active[1]]
    assert not change(kept, x[active] @ aliased, aliased @ aliased, -1, vector, out)


@pytest.mark.parametrize("start", [np.r_[:14, 14:21:3], np.r_[0, 5:21]], ids=["groups", "single columns"])
@pytest.mark.parametrize("n", [1, 15, 16, 180, 3000])
def test_screening_finds_each_term_when_it_first_passes_the_threshold(random, n, start):
    scores = 1e-6 * (random.standard_cauchy(n) + 0.2 * random.normal(size=(40, n)).cumsum(axis=0))
    x = random.normal(size=(20, n)) * 10.0 ** random.integers(-5, 5, (20, 1))
    x[:6], x[6], x[7], x[8] = 0, scores[0], -1, np.arange(n) == 0  # The largest sums and entries must not overflow.
    multipliers = random.uniform(0.5, 2, 16) / (1e-20 + np.sqrt(np.add.reduceat((x**2).sum(axis=1), start[:-1])))
    gradients = multipliers * np.sqrt(np.add.reduceat((scores @ x.T) ** 2, start[:-1], axis=1))
    dues = np.geomspace(gradients[0].max(), np.median(gradients[-1]) / 2, 40) * (1 - 1e-9)
    screen, found = screening.new_screen(1, start, n), np.full(16, -1)
    screen.terms[0, screening.MULTIPLIER] = multipliers
    screened(screen, x, start, scores, dues, found)
    above = gradients > dues[:, None]
    assert found.tolist() == np.where(above.any(axis=0), above.argmax(axis=0), -1).tolist()
