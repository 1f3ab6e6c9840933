"""The pictures and the report's sentences that the Bayesian results share."""

import pandas as pd

from modelsel.display.document import Account
from modelsel.display.picture import Picture
from modelsel.display.plots import models

_PRIOR = "The priors stand for what was known before these data. Evidence depends on them however large the sample."


def account(title: str, setting: str, methods: str) -> Account:
    return Account(title, f"{setting} {methods}".strip(), ("The likelihood describes how the data arose.", _PRIOR))


def estimates(values: pd.Series, se: pd.Series, measure: str) -> Picture:
    return models.bars(values, measure, "The lines span two Monte Carlo errors each way.", se)
