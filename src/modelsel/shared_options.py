"""The options that the verbs share: each one's default and help, for `help()`, the command line and scikit-learn.

Nothing heavy is imported here, so that ``--help`` is quick.
"""

import inspect
import re
import textwrap
import typing
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

PARAMETERS = "Parameters\n----------\n"

FAMILY = "auto"
SEED = 0
EFFORT = 1.0
FOLDS = 10


class Option(NamedTuple):
    """An option's type in Python, its help and its default. `spelling` tells how a command takes it."""

    kind: str
    help: str
    default: Any = None
    spelling: str = ""


SHARED = {
    "formula": Option("str", 'The response and the candidate terms, such as "y ~ a * b + log(x)" or "y ~ .".'),
    "data": Option("frame, dict or path", "The table: a pandas or polars frame, a dict of columns, or a file."),
    "family": Option(
        "str or a subclass of Model",
        "gaussian, binomial, poisson, negative-binomial, gamma, cox, ordinal, multinomial, beta, zero-inflated-poisson "
        "or zero-inflated-negative-binomial. By default cox for Surv(), binomial for two values, ordinal for an "
        "ordered factor, multinomial for another factor, and otherwise gaussian.",
        FAMILY,
    ),
    "zero": Option(
        "str", 'The terms of a zero-inflated model\'s zero part, such as "age + sex", which are in every model.'
    ),
    "link": Option("str", "logit, probit or cloglog, for a binomial response."),
    "event": Option("a value", "The value of a two-valued response, or of a survival status, that is the event."),
    "weights": Option("str", "A column of precision weights."),
    "frequencies": Option("str", "A column with the number of times that each row was observed."),
    "curves": Option(
        "bool",
        "Give each continuous term x a candidate curve(x), so that it can be absent, straight or curved. It is off by "
        "default, except when advise is to predict.",
    ),
    "impute": Option(
        "int",
        "Impute the gaps in the terms' columns this many times, such as 20, and pool the results. By default a row "
        "with a gap is dropped. The data may instead be completed tables: a list of them, or mice's long format.",
    ),
    "cluster": Option(
        "str", "A column of groups whose rows are correlated. Errors, criteria, folds and simulations allow for them."
    ),
    "sampling_weights": Option(
        "str", "A column of survey weights, in inverse proportion to each row's chance of being sampled."
    ),
    "keep": Option("str or list of str", 'Terms that are in every model; "." for all of them.'),
    "exclude": Option(
        "list of lists of str",
        "Groups of terms. A model has at most one term of each.",
        spelling="Write a group as a,b. May be repeated.",
    ),
    "require": Option(
        "dict from a term to those that it needs",
        "Terms that enter only with others.",
        spelling="With a,b the term a needs b. May be repeated.",
    ),
    "max_correlation": Option("float", "No model has two terms that are more correlated than this."),
    "max_terms": Option("int", "The most terms in a model, forced ones included."),
    "loss": Option(
        "Loss or str",
        "What mistakes cost: per-term, identify, identify-cautious, detect, detect-cautious, predict or estimate. The "
        "default is per-term for advise and for the method bayes, and otherwise identify.",
        spelling="The next options change it.",
    ),
    "prior_mean": Option(
        "float, list or dict",
        "The means of the coefficients' normal priors: one number for all, or one for the intercept and then each "
        "term. In Python a dict can name some. By default 0, but for a Gaussian or Gamma intercept the fit without "
        "terms.",
    ),
    "prior_sd": Option(
        "float, list or dict",
        "The standard deviations of the coefficients' priors, given like their means. By default 10 for the intercept "
        "and 2.5 for a term. For a Gaussian response they are in units of σ.",
    ),
    "standardise": Option(
        "bool", "Whether the priors are on standardised terms, as by default, or on the columns as they are."
    ),
    "prior_shape": Option("float", "The shape of the Gamma prior on 1/dispersion; 0.5 by default."),
    "prior_rate": Option(
        "float",
        "The rate of the Gamma prior on 1/dispersion; by default 0.005, times the response's variance if Gaussian.",
    ),
    "dispersion": Option(
        "float",
        "A known dispersion: σ², the Gamma's squared coefficient of variation, or α in a count's variance μ + αμ².",
    ),
    "effort": Option("float", "Multiplies the budget of work after which a search or a sampler stops short.", EFFORT),
    "seed": Option("int", "Fixes every random choice.", SEED),
    "workers": Option("int", "Threads; by default one for each core. The result does not depend on it."),
}


def documented(target: Documented) -> Documented:
    """List a function's or a class's parameters in its docstring in their order, the shared options included."""
    names = []
    for parameter in inspect.signature(target).parameters.values():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            names += typing.get_args(parameter.annotation)[0].__annotations__
        else:
            names.append(parameter.name)
    summary, _, rest = inspect.cleandoc(target.__doc__ or "").partition(PARAMETERS)
    section, _, later = rest.partition("\n\n")
    own = {entry[1]: entry[0].rstrip() for entry in re.finditer(r"(?m)^\**(\w+).*(?:\n .*)*", section)}
    entries = [own.get(name) or _entry(name) for name in names if name in own or name in SHARED]
    target.__doc__ = "\n".join([summary + PARAMETERS + "\n".join(entries), "", later]).rstrip()
    return target


def unwrapped(entries: str) -> str:
    """The entries of a docstring with each description on one line, since a terminal wraps it at its own width."""
    return re.sub(r"(?m)(?:^ {4}.*\n?)+", lambda lines: f"    {' '.join(lines[0].split())}\n", entries)


def documented_flags(flags: Documented) -> Documented:
    """Add to the docstring of a command's group of flags the shared options among them."""
    text = unwrapped(inspect.cleandoc(flags.__doc__ or ""))
    names = [name for name in flags.__annotations__ if name in SHARED and name not in text.splitlines()]
    entries = [f"{name}\n    {_help(SHARED[name])} {SHARED[name].spelling}" for name in names]
    flags.__doc__ = f"{text}\n\n{PARAMETERS}" + "\n".join(entries)
    return flags


def _entry(name: str) -> str:
    text = textwrap.fill(_help(SHARED[name]), 112, break_on_hyphens=False)
    return f"{name} : {SHARED[name].kind}\n{textwrap.indent(text, '    ')}"


def _help(option: Option) -> str:
    return (
        f"{option.help} The default is {option.default:g}." if isinstance(option.default, int | float) else option.help
    )
