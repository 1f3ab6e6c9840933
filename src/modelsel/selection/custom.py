"""Criteria and methods of the user's own."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from modelsel.errors import OptionError, suggestion
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.models.criteria import Penalised, Size
from modelsel.models.fits import without_idle_terms
from modelsel.models.folding import Detail
from modelsel.models.problem import Problem
from modelsel.selection.methods import METHODS, by_criterion
from modelsel.selection.trial import Choice, Method, Trial

_BUILT_IN = frozenset(METHODS)


class Sample(NamedTuple):
    """One data set, real or simulated, as a registered method sees it. The arrays are its own to change.

    Attributes
    ----------
    x : (observations, columns), the candidates' columns, with a mean near 0 and a variance near 1.
    y : (observations,). A Gaussian response may be shifted and rescaled.
    terms : the candidates' names.
    term_of : (columns,), each column's position in `terms`.
    forced : (observations, columns), the intercept's and the forced terms' columns.
    weights, offset : (observations,)
    family : the family's name.
    """

    x: Floats
    y: Floats
    terms: tuple[str, ...]
    term_of: Ints
    forced: Floats
    weights: Floats
    offset: Floats
    family: str


def register_criterion(name: str, penalty: Callable[[int, int], float]) -> None:
    """Make −2ℓ + ``penalty(k, n)`` a method of every verb, with an exact search.

    The penalty is infinite for a model that is not eligible.
    """
    _register(by_criterion(Penalised(_checked(name), name, partial(_tabulate, name, penalty))))


def register_method(name: str, choose: Callable[[Sample], Iterable[Any]]) -> None:
    """Make a function a method of every verb.

    It gets a `Sample`, on several threads at once, and returns the chosen terms: their names, their positions
    in `terms`, or a boolean for each. Their lower-order terms are added. Raising an exception counts as a failure.
    """
    _register(Method(_checked(name), name, partial(_apply, choose), detail=Detail.OBSERVATIONS))


def _register(method: Method) -> None:
    METHODS[method.name] = method


def _checked(name: str) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]*", name)):
        raise OptionError(f"A method's name is lower-case letters, digits, - and _, unlike {name!r}.")
    if name in _BUILT_IN:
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


def _apply(choose: Callable[[Sample], Iterable[Any]], trial: Trial) -> Choice:
    problem = trial.problem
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
    space, x = problem.space, problem.x[design].T.copy()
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
        problem.family.name,
    )


def _as_mask(chosen: list[Any], terms: tuple[str, ...]) -> Flags:
    if len(chosen) == len(terms) and all(isinstance(item, bool | np.bool_) for item in chosen):
        return np.array(chosen, bool)
    places: dict[Any, int] = {key: i for i, term in enumerate(terms) for key in (i, term)}
    for item in chosen:
        if not isinstance(item, str | int | np.integer) or isinstance(item, bool) or item not in places:
            raise OptionError(f"A registered method returned {item!r}, which is not a term. {suggestion(item, terms)}")
    return np.isin(np.arange(len(terms)), [places[item] for item in chosen])
