"""Offer a curve for each continuous term of a design."""

from collections import Counter
from dataclasses import replace

import numpy as np

from modelsel.data.formula.bases import State
from modelsel.data.formula.curve import LEAST_DISTINCT, curve, learn_curve
from modelsel.data.formula.syntax import Call, Node, column_names
from modelsel.data.matrix.coding import Coding, check_size, numeric_coding
from modelsel.data.matrix.design import Design, unique_names

_HEAD = 200  # rows, which nearly always show that a column is continuous


def continuous_terms(design: Design) -> list[int]:
    """The positions of the main effects that could take a curve.

    One is passed over if the formula already gives its column a shape, as x + I(x^2) does, or mentions its curve.
    """
    shapes = {}
    for term in range(len(design.names)):
        coding, *others = design.encoder.codings(term)
        if not (others or coding.levels) and _is_continuous(design.matrix[:, design.start[term]]):
            shapes[term] = coding
    uses = Counter(frozenset(column_names(coding.node)) for coding in shapes.values())
    return [
        term
        for term, (node, labels, *_) in shapes.items()
        if len(labels) == 1 and uses[frozenset(column_names(node))] == 1 and node not in design.straight
    ]


def with_curves(design: Design) -> Design:
    """The design with a last term curve(x) for each continuous term x. A curve that cannot be built is skipped."""
    codings: dict[int, Coding] = {}
    states: dict[Node, State] = {}
    blocks = []
    for term in continuous_terms(design):
        x, line = np.asarray(design.matrix[:, design.start[term]]), design.encoder.codings(term)[0].node
        node = Call("curve", ("",), (line,), f"curve({line.text})")
        try:
            states[node] = learn_curve(x, design.shares)
        except ValueError:
            continue
        blocks.append(curve(states[node], x))
        codings[term] = numeric_coding(node, blocks[-1])
    if not codings:
        return design
    headers = [label for coding in codings.values() for label in coding.labels]
    own, added = len(design.columns), tuple((coding,) for coding in codings.values())
    check_size(len(design.matrix), own + len(headers), added)
    matrix = np.empty((len(design.matrix), own + len(headers)), order="F")
    np.concatenate([design.matrix, *(block.reshape(len(block), -1) for block in blocks)], axis=1, out=matrix)
    return replace(
        design,
        matrix=matrix,
        columns=unique_names([*design.columns, *headers]),
        names=unique_names([*design.names, *(node.text for node in states)]),
        start=np.append(design.start, own + np.cumsum([len(coding.labels) for coding in codings.values()])),
        lower=design.lower | {place: (term,) for place, term in enumerate(codings, len(design.names))},
        encoder=replace(design.encoder, blocks=design.encoder.blocks + added, states=design.encoder.states | states),
    )


def _is_continuous(values: np.ndarray) -> bool:
    return len(np.unique(values[:_HEAD])) >= LEAST_DISTINCT or len(np.unique(values)) >= LEAST_DISTINCT
