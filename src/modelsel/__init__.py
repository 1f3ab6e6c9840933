"""Statistical model choice: which way of choosing variables suits these data, and what does it choose?

The public names load on first use, so that the command line starts without NumPy.
"""

import importlib
from typing import TYPE_CHECKING, Any

from modelsel.errors import DataError, FormulaError, ModelselError, OptionError

if TYPE_CHECKING:
    from modelsel.data import example, read_table
    from modelsel.decision.advice import Advice
    from modelsel.decision.advise import advise
    from modelsel.decision.study import Study, study
    from modelsel.selection.result import Selection
    from modelsel.selection.select import select
    from modelsel.simulation.loss import Loss
    from modelsel.simulation.scenario import Scenario

__version__ = "0.1.0"

_HOMES = {
    "Advice": "decision.advice",
    "Loss": "simulation.loss",
    "Scenario": "simulation.scenario",
    "Selection": "selection.result",
    "Study": "decision.study",
    "advise": "decision.advise",
    "example": "data",
    "read_table": "data",
    "select": "selection.select",
    "study": "decision.study",
}

__all__ = [
    "Advice",
    "DataError",
    "FormulaError",
    "Loss",
    "ModelselError",
    "OptionError",
    "Scenario",
    "Selection",
    "Study",
    "advise",
    "example",
    "read_table",
    "select",
    "study",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'modelsel' has no attribute {name!r}")
    return getattr(importlib.import_module(f"modelsel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
