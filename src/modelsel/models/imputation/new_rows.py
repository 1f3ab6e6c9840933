"""Fill the gaps of new or held-out rows, whose response must play no part.

The equations are fitted to the completed training rows, without the response. Every new row gets the same random
numbers, so its values do not depend on which other rows come with it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelsel.arrays import Floats, Ints
from modelsel.data import Encoder, as_frame
from modelsel.data.columns import Columns, Values
from modelsel.models.imputation.chains import Layout
from modelsel.models.imputation.variables import Variable
from modelsel.threads import chunks, lazy

DRAWS = 20
_SWEEPS = 6
_CELLS_AT_ONCE = 2e5
_MOST_ROWS = 20_000  # to which the equations are fitted


@dataclass(frozen=True, eq=False)
class Completer:
    """`factors` tells for each column that may be filled whether the formula makes a factor of it."""

    frames: Sequence[pd.DataFrame]
    factors: Mapping[str, bool]
    counts: Floats
    spellings: Mapping[str, dict[str, str]]
    seed: int

    @lazy
    def _training(self) -> tuple[Columns, Floats, Layout, Floats]:
        """A sample of the completed rows, with their weights, their layout and their state."""
        random, rows = np.random.default_rng(self.seed), len(self.counts)
        size = min(rows, max(_MOST_ROWS // len(self.frames), 1))
        taken = np.resize(random.permutation(rows), (len(self.frames), size))
        table = pd.concat([frame.iloc[own] for frame, own in zip(self.frames, taken, strict=True)])
        columns = Columns(table, spellings=self.spellings)
        variables = [Variable.of(name, columns[name], factor) for name, factor in self.factors.items()]
        layout, weights = Layout(variables, np.empty((0, len(table)))), self.counts[taken.ravel()]
        return columns, weights * self.counts.sum() / weights.sum(), layout, layout.state()

    def __call__(self, new: Any, draws: int = DRAWS) -> list[pd.DataFrame]:
        """Copies of the rows with their gaps filled. A column that they lack stays absent."""
        table = as_frame(new)
        columns = Columns(table, spellings=self.spellings)
        gaps = columns.gaps(name for name in self.factors if name in columns)
        if not gaps:
            return [table] * draws
        rows = np.flatnonzero(np.logical_or.reduce(list(gaps.values())))
        known, _, layout, _ = self._training
        drawn, frames = self._draw(columns, rows, draws), [table.copy(deep=False) for _ in range(draws)]
        for one in (one for one in layout.variables if one.name in gaps):
            own, examples = gaps[one.name], known[one.name][one.examples]
            for frame, codes in zip(frames, drawn[one.name], strict=True):
                frame.isetitem(columns.positions[one.name], _filled(columns[one.name], own, examples[codes[own[rows]]]))
        return frames

    def _draw(self, columns: Columns, rows: Ints, draws: int) -> dict[str, Ints]:
        """Codes (draws, rows) for each variable that some of these rows lack."""
        known, weights, layout, training = self._training
        start = np.full((layout.size, len(rows)), np.nan)
        start[0] = 1
        for one in (one for one in layout.variables if one.name in columns):
            start[layout.places[one.name]] = one.read(columns[one.name][rows], known[one.name])
        steps = []
        for place, one in enumerate(layout.variables):
            if len(gaps := np.flatnonzero(np.isnan(start[layout.places[one.name].start]))):
                equation = layout.equation(one, training, round(self.counts.sum()))
                fit = one.fit(equation.predictors(training[None]), one.codes[None], weights[None])
                # The draws are spread evenly over each distribution, so that their mean is steady.
                even = np.tile((np.arange(draws) + 0.5) / draws, (_SWEEPS, 1))
                uniform = np.random.default_rng([self.seed, place]).permuted(even, axis=1)
                steps.append((one, gaps, equation, fit, uniform))
        drawn = {one.name: np.zeros((draws, len(rows)), int) for one, *_ in steps}
        for chunk in chunks(0, draws, _CELLS_AT_ONCE / start.size):
            state, own = np.nan_to_num(start)[None].repeat(len(chunk), axis=0), slice(chunk.start, chunk.stop)
            for sweep in range(_SWEEPS if len(steps) > 1 else 1):
                for one, gaps, equation, fit, uniform in steps:
                    side_by_side = np.concatenate(equation.predictors(state[:, :, gaps]), axis=1)[None]
                    codes = fit.draw(side_by_side, uniform[sweep, own].repeat(len(gaps))[None]).reshape(len(chunk), -1)
                    layout.put(state, one, gaps, codes)
                    drawn[one.name][own, gaps] = codes
        return drawn


def _filled(values: Values, gaps: np.ndarray, drawn: Values) -> Values:
    if isinstance(values, np.ndarray) and isinstance(drawn, np.ndarray):
        filled = values.astype(float)
        filled[gaps] = drawn
        return filled
    filled = np.array(values, object)
    filled[gaps] = np.asarray(drawn, object)
    if isinstance(drawn, pd.Categorical):
        return pd.Categorical(filled, drawn.categories.union(pd.unique(filled), sort=False), drawn.ordered)
    return filled


@dataclass(frozen=True, eq=False, kw_only=True)
class ImputingEncoder(Encoder):
    """An encoder that gives a row with gaps the mean of its imputed rows."""

    completer: Completer

    @classmethod
    def of(cls, encoder: Encoder, completer: Completer) -> "ImputingEncoder":
        return cls(**{name: getattr(encoder, name) for name in Encoder.__dataclass_fields__}, completer=completer)

    def encode(self, new: Any, terms: Sequence[int]) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        table = as_frame(new)
        matrix, offset, index = Encoder.encode(self, table, terms)
        gaps = np.flatnonzero(np.isnan(matrix).any(axis=1) | np.isnan(offset))
        if len(gaps):
            matrices, offsets, _ = Encoder.encode(self, pd.concat(self.completer(table.iloc[gaps])), terms)
            matrix = matrix.copy()
            matrix[gaps] = matrices.reshape(DRAWS, len(gaps), -1).mean(axis=0)
            offset[gaps] = offsets.reshape(DRAWS, -1).mean(axis=0)
        return matrix, offset, index

    def encode_strata(self, new: Any) -> np.ndarray:
        """A gap gets the stratum in the middle of its distribution."""
        return Encoder.encode_strata(self, self.completer(new, 1)[0])
