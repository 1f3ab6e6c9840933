"""A model's bias and variance for a target, from the wide fit alone (Claeskens and Hjort 2003).

With d the target's gradient and A = (J + P)⁻¹ on a model's columns, the model estimates the target by d′Ah, to first
order. So with c = Ad, and w the wide model's c:

    variance          noise·c′Jc
    shift             the model's estimate less the wide one
    squared bias      shift² − noise·(c − w)′J(c − w), which takes off the shift's own variance
    their sum         shift² + 2·noise·c′Jw − noise·w′Jw

The last term is the same for every model, and the rest is the `loss` by which they are ranked. Without a penalty
these equal the textbook's forms in Q and ω. Under a penalty that is not quadratic the estimate is not linear in h, but
c is its derivative, so by Stein's lemma the sum is still unbiased for the mean squared error.

Under a survey design the sandwich's meat K stands for J in those three lines.
"""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.focused.penalties import UNPENALISED, Penalty
from modelsel.focused.wide import Wide


class FocusGradient(NamedTuple):
    """Targets whose mean squared errors add up, beside the wide fit.

    Attributes
    ----------
    owners : (columns,), the term of each column.
    gradient, projected_gradient : (sets, columns, targets), d and Jw, equal where the data identify the target.
    cross : (sets, columns, targets), Kw, the covariance of h with the wide estimate over the noise.
    estimate : (sets, targets), d′β in the wide model.
    variance : (sets,), the sum of those estimates' variances.
    """

    wide: Wide
    owners: Ints
    gradient: Floats
    projected_gradient: Floats
    cross: Floats
    estimate: Floats
    variance: Floats

    @classmethod
    def at(cls, wide: Wide, owners: Ints, gradient: Floats) -> "FocusGradient":
        loadings = wide.inverse @ gradient
        projected_gradient, estimate = wide.information @ loadings, (wide.beta[:, None] @ gradient)[:, 0]
        cross = wide.meat @ loadings
        variance = wide.noise * (loadings * cross).sum(axis=(1, 2))
        return cls(wide, owners, gradient, projected_gradient, cross, estimate, variance)

    def part(self, sets: slice | Ints) -> "FocusGradient":
        wide = Wide._make(field[sets] for field in self.wide)
        if self.wide.meat is self.wide.information:
            wide = wide._replace(meat=wide.information)
        return FocusGradient(
            wide,
            self.owners,
            self.gradient[sets],
            self.projected_gradient[sets],
            self.cross[sets],
            self.estimate[sets],
            self.variance[sets],
        )

    def inflated(self, factor: Floats) -> "FocusGradient":
        """With every variance multiplied by this factor (sets,)."""
        return self._replace(wide=self.wide._replace(noise=factor * self.wide.noise), variance=factor * self.variance)

    def identified(self, columns: Flags | slice = slice(None)) -> Flags:
        """(sets,), among these columns. A screened model takes the other terms to have no effect, so it always is."""
        missed, length = (
            np.linalg.norm(v[:, columns], axis=(1, 2)) for v in (self.projected_gradient - self.gradient, self.gradient)
        )
        return (missed <= 1e-5 * length) | self.wide.screened


class Risks(NamedTuple):
    """Some models on each data set. Each has its columns listed first, and then others, at which its values are zero.

    Attributes
    ----------
    columns, beta : (sets, models, k), and the estimates one step from the wide fit.
    loadings : (sets, models, k, targets), c.
    shift : (sets, models, targets)
    variance, covariance : (sets, models), summed over the targets. The covariance is with the wide estimate.
    shift_variance : (sets, models), likewise.
    """

    columns: Ints
    beta: Floats
    loadings: Floats
    shift: Floats
    variance: Floats
    covariance: Floats
    shift_variance: Floats

    @property
    def squared_bias(self) -> Floats:
        """Unbiased, and therefore often negative."""
        return (self.shift**2).sum(axis=2) - self.shift_variance

    @property
    def loss(self) -> Floats:
        return loss(self.shift, self.covariance)


def loss(shift: Floats, covariance: Floats) -> Floats:
    """The estimated mean squared error, plus the wide model's variance. The targets are the last axis of `shift`."""
    return np.einsum("...t,...t->...", shift, shift) + 2 * covariance


def assess(focus_gradient: FocusGradient, masks: Flags, penalty: Penalty, strengths: Floats) -> Risks:
    """The risks of the models `masks` (sets, models, terms), each at its own strength (sets, models)."""
    wide, present = focus_gradient.wide, masks[:, :, focus_gradient.owners]
    columns = np.argsort(~present, axis=2, kind="stable")[:, :, : present.sum(axis=2).max()]
    inside, sets = np.take_along_axis(present, columns, axis=2), np.arange(len(masks))[:, None, None]
    pairs, both = (
        (sets[..., None], columns[..., :, None], columns[..., None, :]),
        inside[..., None] & inside[:, :, None],
    )
    information = np.where(both, wide.information[pairs], np.eye(columns.shape[2]))
    meat = information if wide.meat is wide.information else wide.meat[pairs]
    gradient = focus_gradient.gradient[sets, columns] * inside[..., None]
    beta, curvature = penalty.solve(
        information, wide.score[sets, columns] * inside, focus_gradient.owners[columns] * inside, strengths
    )
    loadings = np.asarray(np.linalg.solve(curvature, gradient), np.float64)
    variance = wide.noise[:, None] * np.maximum((loadings * (meat @ loadings)).sum(axis=(2, 3)), 0)
    covariance = wide.noise[:, None] * (loadings * focus_gradient.cross[sets, columns]).sum(axis=(2, 3))
    shift = (beta[:, :, None] @ gradient)[:, :, 0] - focus_gradient.estimate[:, None]
    shift_variance = np.maximum(variance - 2 * covariance + focus_gradient.variance[:, None], 0)
    return Risks(columns, beta, loadings, shift, variance, covariance, shift_variance)


def assess_smallest(focus_gradient: FocusGradient, terms: int) -> Risks:
    masks = np.broadcast_to(np.arange(terms) == 0, (len(focus_gradient.variance), 1, terms))
    return assess(focus_gradient, masks, UNPENALISED, np.zeros(masks.shape[:2]))
