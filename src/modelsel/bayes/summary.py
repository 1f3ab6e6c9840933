"""Posterior draws and Monte Carlo errors, put for reading."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.display.document import Block, Note, Paragraph, Table, fixed, significant, table
from modelsel.kernels.compiling import Floats

KEPT_DRAWS = 4000
_SLACK = 4  # An error this many times a default precision still counts as converged.


def evenly(values: Floats, most: int) -> Floats:
    """At most this many, spread over the first axis."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]


def summarise(draws: Floats, index: Any, weights: Floats | None = None, level: float = 0.95) -> pd.DataFrame:
    """The mean, deviation and central credible interval of each column of `draws` (draws, quantities)."""
    weights = np.full(len(draws), 1 / len(draws)) if weights is None else weights / weights.sum()
    mean, tail = weights @ draws, (1 - level) / 2
    lower, upper = np.quantile(draws, [tail, 1 - tail], axis=0, weights=weights, method="inverted_cdf")
    se = np.sqrt(weights @ (draws - mean) ** 2)
    return pd.DataFrame({"estimate": mean, "se": se, "lower": lower, "upper": upper}, index=index)


def summary_table(summary: pd.DataFrame) -> Table:
    return table(
        summary,
        {
            "": lambda row: str(row.Index),
            "mean": lambda row: significant(row.estimate),
            "sd": lambda row: significant(row.se, 3),
            "95% credible interval": lambda row: f"{significant(row.lower, 3)} to {significant(row.upper, 3)}",
        },
    )


def with_error(value: float, se: float) -> str:
    """To as many decimals as the error leaves meaningful."""
    decimals = min(max(1 - math.floor(math.log10(se)), 0), 4) if 0 < se < math.inf else 4
    return fixed(value, decimals) + f" ± {fixed(se, decimals)}" * (se > 0)


def probability(value: float) -> str:
    return f"{value:.1e}" if 0 < value < 5e-5 else fixed(value, 4)


def aim_and_limit(precision: float | None, default: float, most: float = math.inf) -> tuple[float, float]:
    """The error at which sampling stops, and the largest that counts as converged."""
    if precision is None:
        return default, _SLACK * default
    aim = options.number("precision", precision, 0, most, strict=True)
    return aim, aim


def too_vague(error: float, limit: float, remedy: str = "Raise effort.") -> tuple[str, ...]:
    return (f"The Monte Carlo error of {error:.2g} is above {limit:g}. {remedy}",) * (not error <= limit)


def convergence_blocks(converged: bool, notes: Sequence[str]) -> list[Block]:
    warning = Paragraph("Not converged: do not rely on these figures.", strong=True)
    return [*[warning] * (not converged), *map(Note, notes)]
