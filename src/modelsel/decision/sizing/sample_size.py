"""`sample_size`: the number of rows at which a method's expected loss falls below a target."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from modelsel import options
from modelsel.decision.sizing.result import SampleSize
from modelsel.decision.studying.study import study
from modelsel.display.origin import recorded
from modelsel.errors import OptionError
from modelsel.shared_options import EFFORT, SEED
from modelsel.simulation.loss import GivenLoss, as_loss
from modelsel.simulation.scenario import MOST_CELLS, Scenario

_FEWEST_ROWS = 10
_NEAR = 1.05  # Sizes closer than this ratio differ by less than the Monte Carlo error.


@recorded
def sample_size(
    scenario: Scenario,
    *,
    target: float,
    method: Any = "bic",
    loss: GivenLoss = "identify",
    max_n: int = 20_000,
    replicates: int = 1000,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
) -> SampleSize:
    """Find how many rows a method needs, by doubling or halving the scenario's n and then bisecting.

    At each size the scenario is simulated as in `study`, and the method is judged by the expected cost of its mistakes
    (Karhunen 2025).

    Parameters
    ----------
    scenario : Scenario
        How the data are simulated. Its n is the first size that is tried.
    target : float
        The expected loss to fall below.
    method : str or function
        One method, as for `study`. "calibrated" is tuned afresh at each size.
    max_n : int
        The largest size to try.
    replicates : int
        The number of simulated data sets at each size.

    Returns
    -------
    SampleSize
        `n`, or None if `max_n` rows are too few. `lower` and `upper` show the Monte Carlo error.

    Examples
    --------
    >>> import modelsel as ms
    >>> plan = ms.sample_size(ms.Scenario(covariates=4, effect_size=0.5), target=0.2, replicates=100)
    >>> 20 < plan.n < 200
    True
    """
    if not isinstance(scenario, Scenario) or isinstance(method, list | tuple):
        raise OptionError("sample_size takes one Scenario and one method.")
    loss, target = as_loss(loss), options.number("target", target, 0, strict=True)
    fewest = max(_FEWEST_ROWS, scenario.fewest_rows)
    most = min(options.whole("max_n", max_n, fewest), MOST_CELLS // (scenario.trials * sum(scenario.widths)))
    rows, short, enough = [], 0, 0
    n = min(max(scenario.n, fewest), most)
    while n not in (short, enough) and not (short and 0 < enough <= _NEAR * short):
        runs = study(
            replace(scenario, n=n),
            methods=[method],
            loss=loss,
            replicates=replicates,
            effort=effort,
            seed=seed,
            workers=workers,
        )
        own = runs.ranking.iloc[0]
        rows.append((n, own["loss"], own["loss_se"]))
        short, enough = (short, n) if own["loss"] < target else (n, enough)
        n = round(math.sqrt(short * enough)) or (min(2 * n, most) if short else max(n // 2, fewest))
    tried = pd.DataFrame(sorted(rows), columns=["n", "loss", "loss_se"])
    clear = abs(tried["loss"] - target) > 2 * tried["loss_se"]
    return SampleSize(
        n=enough or None,
        lower=max(tried["n"][clear & (tried["n"] <= short)], default=None),
        upper=min(tried["n"][clear & (tried["n"] > short)], default=None),
        method=own["method"],
        target=target,
        loss=loss,
        scenario=replace(scenario, n=enough or short),
        table=tried,
        replicates=runs.replicates,
        seed=runs.seed,
    )
