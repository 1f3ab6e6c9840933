"""`BayesModel`, and the ways in which a verb may be given its models."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from modelsel.arrays import Floats
from modelsel.bayes.sampling.bridges import bridge, from_draws
from modelsel.bayes.sampling.points import Points
from modelsel.bayes.sampling.target import Run, Target
from modelsel.bayes.targets.formulas import FormulaOptions, Formulated, with_all_terms
from modelsel.bayes.targets.log_density import LogDensity, ModelError
from modelsel.bayes.targets.priors import Independent, Joint, Prior
from modelsel.bayes.targets.user_model import UserTarget
from modelsel.display.progress import Progress
from modelsel.errors import OptionError, listing
from modelsel.selection.wording import data_description
from modelsel.shared_options import documented
from modelsel.threads import SERIAL


class BayesModel:
    """A likelihood and a proper prior, over continuous parameters.

    Parameters
    ----------
    name : str
        What the results call it.
    priors : dict
        A scipy distribution for each parameter, by name. A model with no parameters has an empty dict.
    log_likelihood : function
        Takes the parameters as an array, in the priors' order. It returns the whole log-likelihood, constants
        included, or an array with a term for each observation, which WAIC and leave-one-out need. −inf marks
        impossible parameters.
    log_prior, sample_prior, parameters
        In place of `priors`, for a joint prior: its normalised log density; a function from a NumPy `Generator` to
        one draw; and the parameters' names, or a dict of their (lower, upper) bounds, with None for no bound.
    data : optional
        If given, `log_likelihood` gets it as a second argument.
    simulate : function, optional
        From the parameters and a `Generator` to new `data`, for the mutual information.
    vectorised : bool
        Whether `log_likelihood` and `log_prior` take many points as the rows of an array, and return a value or
        a row for each. That is many times faster.

    Attributes
    ----------
    name : str
    parameters : tuple of str
    """

    target: Target
    notes: tuple[str, ...] = ()
    setting = ""  # a formula's family, response and n
    fingerprint: str | None = None  # of a formula's response

    def __init__(
        self,
        name: str = "model",
        priors: Mapping[str, Any] | None = None,
        log_likelihood: Callable[..., Any] | None = None,
        *,
        log_prior: Callable[[Floats], Any] | None = None,
        sample_prior: Callable[[np.random.Generator], Any] | None = None,
        parameters: Sequence[str] | Mapping[str, Any] | None = None,
        data: Any = None,
        simulate: Callable[[Floats, np.random.Generator], Any] | None = None,
        vectorised: bool = False,
    ) -> None:
        self.name, title = str(name), repr(str(name))
        if not callable(log_likelihood):
            raise ModelError(f"log_likelihood of {title} must be a function of the parameters.")
        if simulate is not None and (data is None or not callable(simulate)):
            raise ModelError(f"simulate of {title} must be a function, and needs data, whose place its result takes.")
        prior: Prior
        if isinstance(priors, Mapping) and log_prior is None and sample_prior is None and parameters is None:
            prior = Independent(priors)
        elif priors is None and callable(log_prior) and callable(sample_prior) and parameters:
            prior = Joint(title, parameters, log_prior, sample_prior, vectorised)
            _require_proper(prior, title)
        else:
            raise ModelError(
                f"{title} needs either priors, a dict of scipy distributions by name, or all of log_prior, "
                "sample_prior and parameters. An improper prior has no sampler, and gives no evidence."
            )
        arguments = () if data is None else (data,)
        likelihood = LogDensity(log_likelihood, f"The log-likelihood of {title}", prior.names, arguments, vectorised)
        self.target = UserTarget(prior, likelihood, simulate)

    @classmethod
    @documented
    def from_formula(
        cls, formula: str, data: Any, *, name: str | None = None, **model: Unpack[FormulaOptions]
    ) -> "BayesModel":
        """A regression with independent normal priors on its coefficients, which runs on compiled kernels.

        Parameters
        ----------
        name : str, optional
            What results call the model; by default its formula.
        """
        return cls._of(with_all_terms([formula], data, model)[0], formula if name is None else name)

    @classmethod
    def _of(cls, formulated: Formulated, name: str) -> "BayesModel":
        model = cls.__new__(cls)
        model.name, model.target = str(name), formulated.target
        model.notes = formulated.notes() + formulated.aliasing()
        model.setting, model.fingerprint = data_description(formulated.regression), formulated.fingerprint()
        return model

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.target.names

    def __repr__(self) -> str:
        return f"<BayesModel {self.name!r}: {listing(self.parameters) or 'no parameters'}>"


def _require_proper(prior: Joint, title: str) -> None:
    """Bridge from the sampler's draws to the density's integral, since a missing constant would shift the evidence."""
    target, run = UserTarget(prior), Run.start(0, 1, SERIAL, Progress(""))
    draws = prior.draw(run.random, max(2000, 100 * len(prior.names)))
    prior.check_draws(draws)
    points = run.evaluate(target, target.from_parameters(draws))
    found = from_draws(bridge, target, Points(*(v[points.log_prior > -np.inf, None] for v in points)), run)
    if found.doubts or abs(found.log_evidence) > 5 * found.se + 0.01:
        raise ModelError(
            f"The prior of {title} is improper, lacks its normalising constant, or is not what sample_prior draws "
            f"from: near those draws the log of its integral is {found.log_evidence:.2f}, and it must be 0."
        )


def one_model(model: Any, data: Any, given: FormulaOptions) -> BayesModel:
    if not isinstance(model, BayesModel | str):
        hint = " For several, use compare_evidence." if isinstance(model, Sequence | Mapping) else ""
        raise OptionError(f"The model must be a BayesModel or a formula, not {type(model).__name__}.{hint}")
    return as_models([model], data, given)[0]


def as_models(models: Sequence[Any], data: Any, given: FormulaOptions) -> list[BayesModel]:
    """Formulas become models, on the rows that they can all use."""
    for model in models:
        if not isinstance(model, BayesModel | str):
            raise OptionError(f"Each model must be a BayesModel or a formula, not {type(model).__name__}.")
    formulas = [model for model in models if isinstance(model, str)]
    if not formulas:
        refuse_formula_options(data, given)
        return list(models)
    built = with_all_terms(formulas, data, given)
    mixed = len({each.regression.problem.family for each in built}) > 1
    made = (
        BayesModel._of(each, f"{formula} ({each.regression.problem.family.title})" if mixed else formula)
        for formula, each in zip(formulas, built, strict=True)
    )
    return [next(made) if isinstance(model, str) else model for model in models]


def refuse_formula_options(data: Any, given: FormulaOptions) -> None:
    if names := list(given) if data is None else ["data", *given]:
        raise OptionError(f"There is no option {names[0]!r} here, where no model is a formula. help() lists them.")
