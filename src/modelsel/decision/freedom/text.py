"""The text and pictures of a `DegreesOfFreedom`."""

import pandas as pd

from modelsel.decision.freedom.fields import DegreesOfFreedomFields
from modelsel.display.document import Account, Block, Paragraph, counted, fixed
from modelsel.display.picture import Picture
from modelsel.display.plots.models import bars


def pictures(result: DegreesOfFreedomFields) -> dict[str, Picture]:
    spent = pd.Series({"coefficients chosen": result.nominal, "spent, search included": result.df})
    caption = "The line spans two Monte Carlo errors each way."
    return {"freedom": bars(spent, "Degrees of freedom", caption, pd.Series([0, result.se]), [False, True])}


def account(result: DegreesOfFreedomFields) -> Account:
    return result.selection.account().extended(
        "Degrees of freedom of a search",
        f"The method's degrees of freedom are its covariance penalty (Efron 2004), from a parametric bootstrap of "
        f"{counted(result.replicates, 'replicate')}.",
    )


def blocks(result: DegreesOfFreedomFields) -> list[Block]:
    return [
        *result.selection.setting_blocks(),
        Paragraph(
            f"{result.selection._method_title} spends {fixed(result.df, 2)} ± {fixed(result.se, 2)} degrees of "
            f"freedom, search included, on models with {fixed(result.nominal, 2)} coefficients on average "
            f"({counted(result.replicates, 'replicate')}).",
            strong=True,
        ),
        *result.selection.choice_blocks(),
        Paragraph(f"Its {result._criterion} with those degrees of freedom is {fixed(result.score, 2)}."),
    ]
