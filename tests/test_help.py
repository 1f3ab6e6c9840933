"""Every public function's help is complete, and its example gives what it shows."""

import doctest
import inspect
import re
import typing

import pytest

import modelsel as ms
from modelsel.display.references import REFERENCES

FUNCTIONS = [name for name in ms.__all__ if inspect.isfunction(getattr(ms, name))]
VERBS = [name for name in FUNCTIONS if name not in ("example", "read_table", "register_criterion", "register_method")]


def section(name, heading):
    parts = re.split(r"(?m)^([A-Z][\w ]+)\n-{4,}\n", inspect.getdoc(getattr(ms, name)))
    return dict(zip(parts[1::2], parts[2::2], strict=True))[heading]


def parameters(function):
    for parameter in inspect.signature(function).parameters.values():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            yield from typing.get_args(parameter.annotation)[0].__annotations__
        else:
            yield parameter.name


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_described_in_order(name):
    described = re.findall(r"(?m)^\**(\w+)(?: : .*)?\n    \S", section(name, "Parameters"))
    assert described == list(parameters(getattr(ms, name)))


@pytest.mark.parametrize("name", VERBS)
def test_a_verb_says_what_it_returns_and_cites_its_source(name):
    kind, description = section(name, "Returns").split("\n", 1)
    assert set(kind.split(" or ")) <= set(ms.__all__)
    assert description.strip()
    works = [" ".join(entry.split()) for entry in section(name, "References").split("\n\n")]
    assert set(works) <= set(REFERENCES.values())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_gives_what_it_shows(name, registry):
    test = doctest.DocTestParser().get_doctest(section(name, "Examples"), {}, name, None, 0)
    assert any(f"ms.{name}(" in step.source for step in test.examples)
    assert test.examples[-1].want
    assert doctest.DocTestRunner().run(test).failed == 0
