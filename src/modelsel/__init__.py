"""Statistical model choice: which way of choosing variables suits these data, and what does it choose?

The public names load on first use, so that the command line starts without NumPy.
"""

import importlib
from typing import TYPE_CHECKING, Any

from modelsel.errors import DataError, FormulaError, ModelselError, OptionError, StoreError

if TYPE_CHECKING:
    from modelsel.averaging.average import average
    from modelsel.averaging.result import Average
    from modelsel.averaging.sensitivity import compare_priors
    from modelsel.averaging.sensitivity_result import PriorComparison
    from modelsel.averaging.stability import stability
    from modelsel.averaging.stability_result import Stability
    from modelsel.bayes.dimension.complexity import Complexity, complexity
    from modelsel.bayes.jumping.moves import Move
    from modelsel.bayes.jumping.result import Jumps
    from modelsel.bayes.jumping.rjmcmc import rjmcmc
    from modelsel.bayes.marginal.compare_evidence import EvidenceComparison, compare_evidence
    from modelsel.bayes.marginal.evidence import evidence
    from modelsel.bayes.marginal.evidence_result import BayesFactor, Evidence
    from modelsel.bayes.targets.model import BayesModel
    from modelsel.data import example, read_table
    from modelsel.decision.advising.advise import advise
    from modelsel.decision.advising.result import Advice
    from modelsel.decision.estimating.result import EffectAdvice
    from modelsel.decision.freedom.degrees_of_freedom import degrees_of_freedom
    from modelsel.decision.freedom.result import DegreesOfFreedom
    from modelsel.decision.maps import DecisionMap
    from modelsel.decision.sizing.result import SampleSize
    from modelsel.decision.sizing.sample_size import sample_size
    from modelsel.decision.store import Store
    from modelsel.decision.studying.result import Study
    from modelsel.decision.studying.study import study
    from modelsel.focused.focus import focus
    from modelsel.focused.result import Focus
    from modelsel.models.interface import Covariates, Derivatives, Model, Outcome
    from modelsel.reporting.report import report
    from modelsel.reporting.result import Report
    from modelsel.selection.compare import compare
    from modelsel.selection.comparison import Comparison
    from modelsel.selection.custom import Sample, register_criterion, register_method
    from modelsel.selection.foreign.fitted import Fitted
    from modelsel.selection.result import Selection
    from modelsel.selection.select import select
    from modelsel.simulation.loss import EstimationLoss, Loss, PredictionLoss, TermLoss
    from modelsel.simulation.scenario import Scenario
    from modelsel.validation.result import Validation
    from modelsel.validation.validate import validate

__version__ = "0.4.0"

_MODULES = {
    "averaging.average": ["average"],
    "averaging.result": ["Average"],
    "averaging.sensitivity": ["compare_priors"],
    "averaging.sensitivity_result": ["PriorComparison"],
    "averaging.stability": ["stability"],
    "averaging.stability_result": ["Stability"],
    "bayes.dimension.complexity": ["Complexity", "complexity"],
    "bayes.marginal.evidence": ["evidence"],
    "bayes.marginal.evidence_result": ["BayesFactor", "Evidence"],
    "bayes.jumping.result": ["Jumps"],
    "bayes.targets.model": ["BayesModel"],
    "bayes.jumping.moves": ["Move"],
    "bayes.jumping.rjmcmc": ["rjmcmc"],
    "bayes.marginal.compare_evidence": ["EvidenceComparison", "compare_evidence"],
    "data": ["example", "read_table"],
    "decision.advising.result": ["Advice"],
    "decision.advising.advise": ["advise"],
    "decision.freedom.degrees_of_freedom": ["degrees_of_freedom"],
    "decision.freedom.result": ["DegreesOfFreedom"],
    "decision.studying.result": ["Study"],
    "decision.estimating.result": ["EffectAdvice"],
    "decision.maps": ["DecisionMap"],
    "decision.sizing.result": ["SampleSize"],
    "decision.sizing.sample_size": ["sample_size"],
    "decision.store": ["Store"],
    "decision.studying.study": ["study"],
    "focused.focus": ["focus"],
    "focused.result": ["Focus"],
    "models.interface": ["Covariates", "Derivatives", "Model", "Outcome"],
    "reporting.report": ["report"],
    "reporting.result": ["Report"],
    "selection.compare": ["compare"],
    "selection.comparison": ["Comparison"],
    "selection.custom": ["Sample", "register_criterion", "register_method"],
    "selection.foreign.fitted": ["Fitted"],
    "selection.result": ["Selection"],
    "selection.select": ["select"],
    "simulation.loss": ["EstimationLoss", "Loss", "PredictionLoss", "TermLoss"],
    "simulation.scenario": ["Scenario"],
    "validation.result": ["Validation"],
    "validation.validate": ["validate"],
}
HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [
    "Advice",
    "Average",
    "BayesFactor",
    "BayesModel",
    "Comparison",
    "Complexity",
    "Covariates",
    "DataError",
    "DecisionMap",
    "DegreesOfFreedom",
    "Derivatives",
    "EffectAdvice",
    "EstimationLoss",
    "Evidence",
    "EvidenceComparison",
    "Fitted",
    "Focus",
    "FormulaError",
    "Jumps",
    "Loss",
    "Model",
    "ModelselError",
    "Move",
    "OptionError",
    "Outcome",
    "PredictionLoss",
    "PriorComparison",
    "Report",
    "Sample",
    "SampleSize",
    "Scenario",
    "Selection",
    "Stability",
    "Store",
    "StoreError",
    "Study",
    "TermLoss",
    "Validation",
    "advise",
    "average",
    "compare",
    "compare_evidence",
    "compare_priors",
    "complexity",
    "degrees_of_freedom",
    "evidence",
    "example",
    "focus",
    "read_table",
    "register_criterion",
    "register_method",
    "report",
    "rjmcmc",
    "sample_size",
    "select",
    "stability",
    "study",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module 'modelsel' has no attribute {name!r}")
    return getattr(importlib.import_module(f"modelsel.{HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
