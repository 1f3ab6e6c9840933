"""Criteria and methods of the user's own."""

import copy
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.errors import OptionError, suggestion
from modelsel.models.criteria import InformationCriterion, Size
from modelsel.models.fits import without_idle_terms
from modelsel.models.folding import Resolution
from modelsel.models.problem import Problem
from modelsel.selection.fit_cache import Choice, FitCache, Method
from modelsel.selection.methods import BUILT_IN, METHODS, by_criterion, find_method
from modelsel.simulation.summary import FLOOR

# The last three are those of `focused.methods`, which this layer cannot import.
_TAKEN = BUILT_IN | {FLOOR, "standard", "fic", "smoothed-fic", "composite"}


class Sample(NamedTuple):
    """One data set, real or simulated, as a registered method sees it. The arrays are its own to change.

    Attributes
    ----------
    x : (observations, columns) array
        The candidates' columns, with a mean near 0 and a variance near 1.
    y : (observations,) array
        The response. A Gaussian one may be shifted and rescaled, and a factor is given as its levels' numbers.
    terms : tuple of str
        The candidates' names.
    term_of : (columns,) array
        The position in `terms` of each column's term.
    forced : (observations, columns) array
        The columns of the intercept and of the forced terms.
    weights, offset : (observations,) arrays
        The model's weights and offset.
    family : str
        The family's name.
    events : (observations,) array
        If `y` holds survival times, 1 for an event and 0 if censored.
    """

    x: Floats
    y: Floats
    terms: tuple[str, ...]
    term_of: Ints
    forced: Floats
    weights: Floats
    offset: Floats
    family: str
    events: Floats | None = None


def register_criterion(name: str, penalty: Callable[[int, int], float]) -> None:
    """Make −2ℓ + ``penalty(k, n)`` a method of every verb, with an exact search.

    The search for its best model is exact, as for AIC or BIC.

    Parameters
    ----------
    name : str
        What `method=` will call it, for the rest of the Python process.
    penalty : function
        Takes a model's number of parameters k and the sample size n. It is infinite for a model that is not eligible.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.register_criterion("kic", lambda k, n: 3 * k)
    >>> ms.select("y ~ .", ms.example("cement"), method="kic").terms
    ('x1', 'x2')
    """
    method = by_criterion(InformationCriterion(_checked(name), name, partial(_tabulate, name, penalty)))
    METHODS[name] = replace(method, own=penalty)


def register_method(name: str, choose: Any) -> None:
    """Make a function, or a scikit-learn selector, a method of every verb.

    The lower-order terms of those that it chooses are added. Raising an exception counts as a failure.

    Parameters
    ----------
    name : str
        What `method=` will call it, for the rest of the Python process.
    choose : function or selector
        A function gets a `Sample`, on several threads at once, and returns the chosen terms: their names, their
        positions in `terms`, or a boolean for each.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.register_method("first", lambda sample: [0])
    >>> ms.select("y ~ .", ms.example("cement"), method="first").terms
    ('x1',)
    """
    METHODS[name] = own_method(choose, _checked(name))


def as_method(given: Any) -> Method:
    """A method by its name or penalty, or from a user's function or scikit-learn selector."""
    return own_method(given) if callable(given) or hasattr(given, "fit") else find_method(given)


def own_method(choose: Any, name: str | None = None) -> Method:
    """By default it is named after the function, or the selector's class."""
    estimator = hasattr(choose, "fit") and not isinstance(choose, type)
    if not estimator and (isinstance(choose, type) or not callable(choose)):
        raise OptionError(f"A method of your own is a function or a scikit-learn selector, unlike {choose!r}.")
    if name is None:
        own = getattr(getattr(choose, "func", choose), "__name__", type(choose).__name__)
        name = re.sub(r"^[^a-z]+|[^a-z0-9_-]", "", own.lower())
        name = f"my-{name}" if not name or name in _TAKEN else name
    apply = partial(_apply, partial(_fit_selector, choose) if estimator else choose)
    return Method(_checked(name), name, apply, resolution=Resolution.OBSERVATIONS, own=choose)


def _fit_selector(selector: Any, sample: Sample) -> list[str]:
    """The terms with a column that a fresh copy supports, or gives a coefficient. It sees the forced columns too."""
    if sample.offset.any():
        raise ValueError("a scikit-learn selector cannot take an offset")
    fresh, x = copy.deepcopy(selector), np.column_stack([sample.x, sample.forced[:, 1:]])
    if hasattr(fresh, "get_params"):  # Left to itself it would draw from NumPy's global stream.
        fresh.set_params(**{k: 0 for k, v in fresh.get_params().items() if k.endswith("random_state") and v is None})
    fresh.fit(x, sample.y, **({} if (sample.weights == 1).all() else {"sample_weight": sample.weights}))
    support: Any = fresh.get_support() if hasattr(fresh, "get_support") else np.atleast_2d(fresh.coef_).any(axis=0)
    return [sample.terms[term] for term in sample.term_of[support[: len(sample.term_of)]]]


def _checked(name: str) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]*", name)):
        raise OptionError(f"A method's name is lower-case letters, digits, - and _, unlike {name!r}.")
    if name in _TAKEN:
        raise OptionError(f"{name!r} is a built-in method. Choose another name.")
    return name


def _tabulate(name: str, penalty: Callable[[int, int], float], size: Size) -> Floats:
    values = np.full(len(size.k), np.inf)
    for rank in np.flatnonzero(size.chosen >= 0):
        try:
            values[rank] = penalty(int(size.k[rank]), size.n)
        except ZeroDivisionError:
            continue
    if not (values > -np.inf).all():
        raise OptionError(f"The penalty of {name!r} is not a number at k = {size.k[~(values > -np.inf)][0]:g}.")
    return values


def _apply(choose: Callable[[Sample], Iterable[Any]], cache: FitCache) -> Choice:
    problem = cache.problem
    wanted, failed, cause = problem.space.smallest(len(problem)), np.zeros(len(problem), bool), ""
    for b, design in enumerate(problem.designs(np.arange(len(problem)))):
        sample = _sample(problem, b, design)
        try:
            chosen = list(choose(sample))
        except Exception as error:
            failed[b], cause = True, f"it raised {error!r}"
        else:
            wanted[b, 1:] = _as_mask(chosen, sample.terms)
    order = np.broadcast_to(np.arange(wanted.shape[1]), wanted.shape)
    return Choice(without_idle_terms(problem, problem.space.complete(wanted, order)), failed, cause)


def _sample(problem: Problem, b: int, design: int) -> Sample:
    space, x = problem.columns, problem.x[design].T.copy()
    term_of = np.repeat(np.arange(len(space) - 1), space.widths[1:])
    forced, free = np.split(x, [space.widths[0]], axis=1)
    return Sample(
        free,
        problem.y[b].copy(),
        tuple(space.names[1:]),
        term_of,
        forced,
        problem.weights.copy(),
        problem.offset.copy(),
        problem.description.name,
        problem.uncensored(b),
    )


def _as_mask(chosen: list[Any], terms: tuple[str, ...]) -> Flags:
    # Three or more zeros and ones repeat themselves, so they are no positions.
    kinds = bool | np.bool_ | np.integer | int if len(terms) > 2 else bool | np.bool_
    if len(chosen) == len(terms) and all(isinstance(item, kinds) and item in (0, 1) for item in chosen):
        return np.array(chosen, bool)
    places: dict[Any, int] = {key: i for i, term in enumerate(terms) for key in (i, term)}
    for item in chosen:
        if not isinstance(item, str | int | np.integer) or isinstance(item, bool) or item not in places:
            raise OptionError(f"A method of your own returned {item!r}, which is not a term. {suggestion(item, terms)}")
    return np.isin(np.arange(len(terms)), [places[item] for item in chosen])
