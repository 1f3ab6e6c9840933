"""Solve many models' equations from the wide fit, in the kernel wherever the penalty is quadratic."""

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.focused.penalties import Penalty, SmoothLasso
from modelsel.focused.risk import FocusGradient, assess, loss
from modelsel.kernels.focusing import new_cholesky, sweep_models
from modelsel.models.space import Space

_TIE = 1e-11  # Each term costs this share of the loss, so that rounding never prefers the larger of two equal models.


def score(
    focus_gradient: FocusGradient, space: Space, masks: Flags, penalty: Penalty, strength: float
) -> tuple[Floats, Floats]:
    """Each model's shift (sets, models, targets) and loss (sets, models)."""
    sets, columns, targets = focus_gradient.gradient.shape
    if isinstance(penalty, SmoothLasso):
        risks = assess(
            focus_gradient, np.broadcast_to(masks, (sets, *masks.shape)), penalty, np.full((sets, len(masks)), strength)
        )
        shift, covariance, sizes = risks.shift, risks.covariance, masks.sum(axis=1)
    else:
        gram = focus_gradient.wide.information + np.diag(strength * (focus_gradient.owners > 0))
        sides = np.concatenate(
            [focus_gradient.wide.score[:, :, None], focus_gradient.gradient, focus_gradient.cross], axis=2
        )
        out, stack = np.empty((targets + 2, sets, len(masks))), new_cholesky(columns, len(space), targets)
        sweep_models(gram, np.ascontiguousarray(sides), space.start, np.ascontiguousarray(masks), stack, out)
        shift = np.moveaxis(out[:targets], 0, 2) - focus_gradient.estimate[:, None]
        covariance, sizes = focus_gradient.wide.noise[:, None] * out[-2], out[-1]
    losses = loss(shift, covariance)
    return shift, losses + _TIE * sizes * (np.abs(losses) + focus_gradient.variance[:, None])
