"""Compute a formula's variables on the complete rows of a table."""

import inspect
from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pandas as pd

from modelsel.data.columns import Columns, Values, level_name, row_name
from modelsel.data.formula.bases import State
from modelsel.data.formula.curve import is_curve
from modelsel.data.formula.functions import FUNCTIONS, LEARNING_FUNCTIONS, OPERATORS, TAKES_TEXT
from modelsel.data.formula.syntax import Call, Chain, Constant, Dot, Name, Node, Run, column_names
from modelsel.errors import DataError, FormulaError, suggestion

# Beyond this many repeated rows, means and knots come from the frequencies scaled down to it.
MAX_REPEATED = 10**7

_PLACES = {
    "Surv": "must be the whole response, as in 'Surv(time, status) ~ x'",
    "strata": "must be added to the terms on its own, as in 'Surv(time, status) ~ x + strata(g)'",
}
_NOT_MODELLED = {
    "cluster": "asks for robust errors. For those, name the column in the option cluster",
    "frailty": "is a random effect, which Cox models cannot have here. For a hazard in each group, write strata(g)",
    "tt": "is an effect that changes with time. Split the rows into periods, and write Surv(start, stop, status)",
}


def check_vocabulary(node: Node, among_terms: bool = False) -> None:
    """Refuse a tree that calls anything but the listed functions, before any of it is computed."""
    if isinstance(node, Call) and node.function == "strata" and among_terms:
        if not node.operands or any(node.keywords):
            raise FormulaError(f"{node.text} must list columns and nothing else, as in strata(g) or strata(a, b).")
        for operand in node.operands:
            check_vocabulary(operand)
        return
    if is_curve(node) and (not among_terms or node.keywords[0] not in ("", "x")):
        raise FormulaError(f"{node.text} must stand among the terms with its column first, as in 'y ~ curve(x)'.")
    if isinstance(node, Call) and node.function in _PLACES:
        raise FormulaError(f"{node.text} {_PLACES[node.function]}.")
    if isinstance(node, Call) and node.function in _NOT_MODELLED:
        raise FormulaError(f"{node.text} {_NOT_MODELLED[node.function]}.")
    if isinstance(node, Call) and node.function not in FUNCTIONS and node.function not in LEARNING_FUNCTIONS:
        known = [name for name in (*LEARNING_FUNCTIONS, *FUNCTIONS, *_PLACES) if name[0].isalpha()]
        raise FormulaError(
            f"A formula cannot call {node.function}(). {suggestion(node.function, known)} "
            "Anything else can be computed as a column of the table."
        )
    if isinstance(node, Call | Chain):
        for operand in node.operands:
            check_vocabulary(operand, among_terms and isinstance(node, Chain))


class Evaluator:
    """An interpreter of formula trees.

    Parameters
    ----------
    columns : Columns
        The table.
    gaps : collection of (rows,) bool arrays
        A row that any of these marks is left out.
    states : dict
        What each call has learnt from the training rows. A call that is not in it learns now.

    Attributes
    ----------
    frequencies : (complete rows,) array or None
        If set, a call learns from rows repeated this often.
    """

    def __init__(self, columns: Columns, gaps: Collection[np.ndarray], states: dict[Node, State]) -> None:
        self.columns = columns
        self.rows = ~np.logical_or.reduce(list(gaps)) if gaps else slice(None)
        self.index = columns.index[self.rows]
        self.states = states
        self.frequencies: np.ndarray | None = None
        self._computed: dict[Node, Values] = {}

    def variable(self, node: Node) -> Values:
        """A variable's values: a Categorical, or a finite (n,) or (n, k) array."""
        if isinstance(node, Name):
            # Not kept, so that no second copy of the table builds up.
            return self.columns[node.text][self.rows]
        if isinstance(node, Run):
            return self.columns.run(node.names)[self.rows]
        if node not in self._computed:
            with np.errstate(all="ignore"):
                values = self._evaluate(node)
            if np.shape(values)[:1] != (len(self.index),) or isinstance(values, list):
                raise FormulaError(f"{node.text} does not give a value for each row. It must use a column.")
            self._computed[node] = values
        return self._computed[node]

    def numbers(self, node: Node) -> np.ndarray:
        """A variable that has to be numeric."""
        values = self.variable(node)
        return values if isinstance(values, np.ndarray) else self._as_numbers(values, node)

    def require_finite(self, values: Values, text: str) -> None:
        """Refuse computed values that are infinite or undefined, naming the row."""
        if not isinstance(values, np.ndarray | float) or np.isfinite(values).all():
            return
        if np.shape(values)[:1] != (len(self.index),):
            raise FormulaError(f"{text} is not a finite number.")
        bad = np.count_nonzero(~np.isfinite(values).reshape(len(self.index), -1), axis=1) > 0
        raise DataError(
            f"{text} is infinite or undefined in {row_name(self.index, bad)}. Remove such rows, "
            "or use a transform that covers them, such as log1p(x) where x can be 0."
        )

    def _evaluate(self, node: Node, finite: bool = True) -> Values:
        match node:
            case Name() | Run():
                return self.variable(node)
            case Constant():
                return node.value
            case Dot():
                raise FormulaError("A dot can only stand for terms, as in 'y ~ .'. Name the column here.")
            case Call():
                values = self._call(node, finite)
            case Chain():
                values = self._chain(node, finite)
        if finite:
            self.require_finite(values, node.text)
        return values

    def _call(self, node: Call, finite: bool) -> Values:
        if node.function in LEARNING_FUNCTIONS:
            function: Callable[..., Values] = partial(
                LEARNING_FUNCTIONS[node.function], self.states.setdefault(node, {})
            )
        else:
            function = FUNCTIONS[node.function]
        positional, named = [], {}
        for i, (keyword, operand) in enumerate(zip(node.keywords, node.operands, strict=True)):
            # In ifelse(x > 0, log(x), 0) a branch may be undefined on the rows that do not take it.
            is_branch = node.function == "ifelse" and i > 0
            value = self._for(node.function, self._evaluate(operand, finite and not is_branch), operand)
            if keyword:
                named[keyword] = value
            else:
                positional.append(value)
        try:
            if self.frequencies is not None and self.states.get(node) == {} and node.function not in TAKES_TEXT:
                repeats = np.ceil(self.frequencies * min(1, MAX_REPEATED / self.frequencies.sum())).astype(int)

                def repeated(value: Values) -> Values:
                    return np.repeat(value, repeats) if np.shape(value) == repeats.shape else value

                function(*map(repeated, positional), **{key: repeated(value) for key, value in named.items()})
            return function(*positional, **named)
        except TypeError as error:
            takes = ", ".join(inspect.signature(function).parameters)
            raise FormulaError(f"{node.text} has wrong arguments. {node.function}() takes {takes}.") from error
        except (ValueError, OverflowError) as error:
            raise FormulaError(f"{node.text} cannot be computed: {error}.") from error

    def _chain(self, node: Chain, finite: bool) -> Values:
        values = self._evaluate(node.operands[0], finite)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            if operator not in OPERATORS:
                way_out = "Write | for 'or'." if operator == "||" else "Multiply with * there."
                raise FormulaError(f"{operator} cannot be used in {node.text}. {way_out}")
            left = self._for(operator, values, node.operands[0])
            right = self._for(operator, self._evaluate(operand, finite), operand)
            # A row's value would depend on the other rows, and so could not be predicted.
            if operator == "%in%" and column_names(operand) and np.ndim(right) and not isinstance(right, list):
                raise FormulaError(f"{node.text} needs values after %in%, as in c(1, 2), and not a column.")
            try:
                values = OPERATORS[operator](left, right)
            except (TypeError, ValueError) as error:
                raise FormulaError(f"The two sides of {operator} in {node.text} do not match.") from error
        return values

    def _for(self, function: str, values: Values, node: Node) -> Values:
        """Values in the form that a function or operator takes."""
        if isinstance(values, np.ndarray) and values.ndim > 1:
            raise FormulaError(f"{node.text} has several columns, so it must be a term of its own.")
        return values if function in TAKES_TEXT else self._as_numbers(values, node)

    def _as_numbers(self, values: Values, node: Node) -> Values:
        if not isinstance(values, pd.Categorical):
            try:
                return np.asarray(values, dtype=np.float64)[()]
            except ValueError as error:
                raise FormulaError(f"The formula has {node.text} where it needs a number.") from error
        levels = np.array([level_name(level) for level in values.categories])
        numbers = pd.to_numeric(levels, errors="coerce").astype(np.float64)[values.codes]
        if (bad := ~np.isfinite(numbers)).any():
            raise DataError(
                f"{node.text!r} must be numeric here, but has {str(values[np.argmax(bad)])!r} in "
                f"{row_name(self.index, bad)}. Correct the value, or use the column as a factor."
            )
        return numbers
