"""The focused estimators as methods of a study that has a target."""

from functools import partial

from modelsel.focused.estimators import estimate_targets
from modelsel.selection.trial import Choice, Method, Trial


def _estimate(kind: str, trial: Trial) -> Choice:
    """The two mixtures choose no model, so their rates are those of the FIC's."""
    assert trial.target is not None
    if estimate_targets not in trial.shared:
        trial.shared[estimate_targets] = estimate_targets(trial.problem, trial.target)
    found = trial.shared[estimate_targets]
    return Choice(found.masks, found.failed, unproved=not found.exact, estimates=getattr(found, kind))


FOCUSED = {
    name: Method(name, name, partial(_estimate, kind))
    for name, kind in (("fic", "chosen"), ("smoothed-fic", "smoothed"), ("composite", "composite"))
}
