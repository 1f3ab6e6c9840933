"""Rank 2^20 models by FIC, beside refitting a sample of them in statsmodels, on one core.

usage: python benchmarks/focus_speed.py
"""

import numpy as np
import statsmodels.api as sm
from harness import HERE, process, report, simulate, timed
from threadpoolctl import threadpool_limits

import modelsel as ms

TERMS, ROWS, SAMPLE = 20, 500, 200
FITS = {"gaussian": lambda y, x: sm.OLS(y, x).fit(), "binomial": lambda y, x: sm.Logit(y, x).fit(disp=0)}


def ranked(family):
    data = simulate(ROWS, TERMS, 5, 0.3, family)
    return data, lambda: ms.focus("y ~ .", data, target=data[:1], workers=1)


def compare(family):
    data, run = ranked(family)
    run()
    ours, found = timed(run)
    x, y = sm.add_constant(data.drop(columns="y").to_numpy()), data["y"].to_numpy()
    masks = np.random.default_rng(0).random((SAMPLE, 1 + TERMS)) < [1, *[0.5] * TERMS]
    theirs, _ = timed(lambda: [FITS[family](y, x[:, mask]).params for mask in masks])
    best = np.array([True, *data.columns[:-1].isin(found.terms)])
    same = np.isclose(FITS[family](y, x[:, best]).predict(x[:1, best])[0], found.estimate, rtol=1e-6)
    alone = f"from harness import simulate; import modelsel as ms; data = simulate({ROWS}, {TERMS}, 5, 0.3, {family!r})"
    megabytes = process(
        f"import sys; sys.path.append({str(HERE)!r}); {alone}; ms.focus('y ~ .', data, target=data[:1])"
    )[1]
    answers = f"{'same' if same else 'different'} estimate; {megabytes:,.0f} MB"
    work = f"FIC of {found.models:,} {family} models, {ROWS} rows"
    report(work, ours, f"statsmodels, from {SAMPLE} fits", theirs / SAMPLE * found.models, answers)


if __name__ == "__main__":
    print("| work | modelsel | peer | its time | ratio | answers |\n|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for family in FITS:
            compare(family)
