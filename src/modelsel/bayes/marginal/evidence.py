"""`evidence`: a model's marginal likelihood, by the methods that Friel and Wyse (2012) review."""

import math
from typing import Any, Unpack

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.bayes.marginal.evidence_result import Evidence
from modelsel.bayes.marginal.methods import METHODS
from modelsel.bayes.sampling.estimate import Estimate
from modelsel.bayes.sampling.summary import KEPT_DRAWS, evenly, imprecision_notes, tolerance_and_limit
from modelsel.bayes.sampling.target import Run, SamplingError
from modelsel.bayes.targets.draws import read_draws
from modelsel.bayes.targets.formulas import FormulaOptions
from modelsel.bayes.targets.model import BayesModel, one_model
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import OptionError, listing
from modelsel.shared_options import EFFORT, SEED
from modelsel.threads import thread_pool

_LARGEST_ERROR = 0.1  # that counts as converged, from given draws


@recorded
def evidence(
    model: BayesModel | str,
    data: Any = None,
    *,
    method: str = "bridge",
    draws: Any = None,
    precision: float | None = None,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **formula: Unpack[FormulaOptions],
) -> Evidence:
    """Estimate a model's evidence, or marginal likelihood.

    The evidence is the density of the data under the model, averaged over its prior (Kass and Raftery 1995). The
    default method is bridge sampling (Meng and Wong 1996). A formula must be of a generalised linear model without
    random terms, `impute`, `cluster` or `sampling_weights`.

    Parameters
    ----------
    model : BayesModel or str
        Your own likelihood and priors, or a formula, which takes `data` and the options of the prior.
    method : {"bridge", "exact", "laplace", "chib", "power", "annealed", "nested", "harmonic"}
        "exact" is for a Gaussian formula, and "nested" needs dynesty. "harmonic" never counts as converged.
    draws : optional
        Posterior draws to use instead of sampling, for "bridge", "chib" and "harmonic": an array, a table, a dict,
        or what PyMC, CmdStanPy or emcee returns.
    precision : float, optional
        The standard error at which sampling stops: by default 0.005 for "bridge", 0.01 for "chib", 0.05 for "power"
        and "annealed", and 0.2 for "nested".
    effort : float
        Multiplies the budget of a million evaluations of the likelihood.
    workers : int, optional
        Threads; by default one for each core. A likelihood written in Python runs on one thread.

    Returns
    -------
    Evidence
        `log_evidence`, its Monte Carlo error `se`, and whether it `converged`. `against` gives a Bayes factor.

    Examples
    --------
    >>> import modelsel as ms
    >>> cement = ms.example("cement")
    >>> sampled, exact = (ms.evidence("y ~ x1 + x2", cement, method=name) for name in ("bridge", "exact"))
    >>> abs(sampled.log_evidence - exact.log_evidence) < 0.02
    True
    """
    with thread_pool(workers) as pool, Progress("Sampling") as progress:
        run = Run.start(seed, effort, pool, progress)
        return find_evidence(one_model(model, data, formula), method, run, precision, draws)


def find_evidence(model: BayesModel, method: str, run: Run, precision: float | None, draws: Any = None) -> Evidence:
    name, target = options.choice("method", method, METHODS), model.target
    chosen = METHODS[name]
    tolerance, limit = tolerance_and_limit(precision, chosen.precision)
    if not target.dimension:
        name, found, limit = "exact", Estimate(without_parameters(model, run), 0.0), math.inf
    elif draws is None:
        found = chosen.estimate(target, run, tolerance)
    elif chosen.from_draws:
        found, limit = chosen.from_draws(target, read_draws(draws, target, run), run), precision or _LARGEST_ERROR
    else:
        takers = listing(name for name, each in METHODS.items() if each.from_draws)
        raise OptionError(f"The method {name!r} cannot use given draws. These can: {takers}.")

    doubts = found.doubts
    if math.isfinite(chosen.precision):
        doubts += imprecision_notes(found.se, limit, "Raise effort." if draws is None else "Give more draws.")
    kept = None
    if found.z is not None:
        kept = pd.DataFrame(target.to_parameters(evenly(found.z, KEPT_DRAWS)), columns=list(target.names))
    return Evidence(
        name=model.name,
        method=name,
        log_evidence=found.log_evidence,
        se=found.se,
        converged=not doubts,
        evaluations=run.evaluations,
        posterior=None if kept is None else target.summarise(kept.to_numpy()),
        path=found.path,
        notes=doubts + model.notes,
        _draws=kept,
        _setting=model.setting,
        _fingerprint=model.fingerprint,
    )


def without_parameters(model: BayesModel, run: Run) -> float:
    """The evidence of a model that has none is its likelihood."""
    value = float(run.evaluate(model.target, np.empty((1, 0))).log_likelihood[0])
    if value == -math.inf:
        raise SamplingError(f"{model.name!r} has no parameters, and gives the data no density. Leave it out.")
    return value
