"""Bind a family and a formula's random terms to the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modelsel.arrays import Floats
from modelsel.data import Grouping
from modelsel.errors import DataError, OptionError
from modelsel.models.basis import standardise
from modelsel.models.glm.families import FAMILIES, Binomial, Family, Gamma
from modelsel.models.interface import Covariates, Model, Outcome
from modelsel.models.mixed.generalised import GeneralisedMixedModel
from modelsel.models.mixed.linear import LinearMixedModel
from modelsel.models.mixed.model import MixedModel
from modelsel.models.mixed.random_effects import RandomEffects, is_nested
from modelsel.models.zero_inflated.model import ZeroInflated


def mixed_model(
    chosen: Family | type[Model],
    outcome: Outcome,
    covariates: Covariates,
    zero_names: tuple[str, ...],
    groupings: Sequence[Grouping],
    trials: Floats | None,
) -> MixedModel:
    """With `trials`, a row counts as one observation, as in R."""
    if isinstance(chosen, Family) and not isinstance(chosen, Gamma):
        family = chosen
    elif isinstance(chosen, type) and issubclass(chosen, ZeroInflated):
        chosen(outcome, covariates, zero_names).check()
        family = FAMILIES[chosen.plain]
    else:
        name = groupings[0].name
        raise OptionError(
            f"Random effects are for Gaussian, binomial and count responses, and not for {chosen.title}. "
            f"Take the random terms out, and give cluster={name.split(':')[-1]!r}."
        )
    ones, random = np.ones(len(outcome.values)), RandomEffects.of(groupings)
    if trials is not None:
        outcome = replace(outcome, counts=ones)
    binary = isinstance(family, Binomial) and (trials is None or trials.max() == 1)
    random.check(round(outcome.counts.sum()), replicated=not (family.gaussian or binary))
    if isinstance(family, Binomial):
        _require_both_outcomes(outcome, groupings)
    kind = LinearMixedModel if family.gaussian else GeneralisedMixedModel
    model = kind(outcome, covariates, zero_names, family, random, ones if trials is None else trials)
    if family.gaussian:
        level, scale = standardise((outcome.values - covariates.offset)[None], outcome.weights)
        model.level, model.scale = float(level[0]), float(scale[0]) or 1.0
    model.check()
    return model


def _require_both_outcomes(outcome: Outcome, groupings: Sequence[Grouping]) -> None:
    """Unless some group has both, the likelihood rises for ever with the variance."""
    if (outcome.values % 1).any():
        return
    for own in groupings:
        if is_nested(own.codes, outcome.values.astype(np.int64)):
            raise DataError(
                f"{outcome.name} is constant within each group of {own.name!r}, so the variance between groups would "
                "be infinite. Keep one row of each, and drop the random effect."
            )
