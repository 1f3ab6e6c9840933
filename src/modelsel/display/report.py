"""A result as one HTML page, with no script and nothing to fetch."""

import io
import itertools
import platform
import re
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module, resources
from typing import NamedTuple

import jinja2
import matplotlib.style

from modelsel.display.document import Account, Block, Heading, Note, Paragraph
from modelsel.display.escaping import printable
from modelsel.display.origin import Origin
from modelsel.display.picture import Picture
from modelsel.display.references import cited
from modelsel.errors import ModelselError

_LIBRARIES = ("modelsel", "numpy", "scipy", "pandas", "numba")


class _Figure(NamedTuple):
    number: int
    title: str
    caption: str
    box: str = ""
    drawing: str = ""


class _Section(NamedTuple):
    anchor: str
    title: str
    blocks: Sequence[Block]
    figures: Sequence[_Figure] = ()


def page(account: Account, blocks: Sequence[Block], pictures: Mapping[str, Picture], origin: Origin | None) -> str:
    """The verdict comes first, then the sentences that open the blocks, the figures, and the rest of the blocks.

    An account with sections of its own has the figures among the blocks.
    """
    first = next((block for block in blocks if isinstance(block, Paragraph) and block.strong), Paragraph(""))
    verdict = account.verdict or first.text
    rest = [block for block in blocks if not (block is first and first.text in verdict)]
    opening = next(
        (i for i, b in enumerate(rest) if not isinstance(b, Paragraph | Note) or getattr(b, "strong", False)), len(rest)
    )
    if account.figures_before:
        opening = rest.index(Heading(account.figures_before))
    details = _without_assumptions(rest[opening:]) if account.assumptions else rest[opening:]
    if account.sections:
        sections = _by_heading(details, pictures, account.sections)
    else:
        ordered = sorted(pictures.values(), key=lambda picture: not picture.leads)
        figures = [_figure(picture, number) for number, picture in enumerate(ordered)]
        sections = [_Section("figures", "Figures", [], figures), _Section("tables", "Tables", details)]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"text": printable, "kind": lambda block: type(block).__name__}
    template = environment.from_string((resources.files(__package__) / "report.html").read_text(encoding="utf-8"))
    return template.render(
        account=account,
        verdict=verdict,
        setting=rest[:opening],
        sections=[section for section in sections if section.blocks or section.figures],
        references=cited(account.methods),
        origin=origin,
        versions={name: import_module(name).__version__ for name in _LIBRARIES},
        python=platform.python_version(),
    )


def _by_heading(
    blocks: Sequence[Block], pictures: Mapping[str, Picture], kinds: Mapping[str, Sequence[str]]
) -> list[_Section]:
    """A section for each heading that is among the `kinds`, with those of its pictures that there are."""
    starts = {i: block.text for i, block in enumerate(blocks) if isinstance(block, Heading) and block.text in kinds}
    sections, numbers = list[_Section](), itertools.count()
    for start, end in itertools.pairwise([*starts, len(blocks)]):
        figures = [_figure(pictures[kind], next(numbers)) for kind in kinds[starts[start]] if kind in pictures]
        sections.append(_Section(f"section-{len(sections) + 1}", starts[start], blocks[start + 1 : end], figures))
    return sections


def _without_assumptions(blocks: Sequence[Block]) -> list[Block]:
    """The blocks less their own section of assumptions, which the page would otherwise have twice."""
    kept, inside = [], False
    for block in blocks:
        inside = block.text == "Assumptions" if isinstance(block, Heading) else inside
        if not inside:
            kept.append(block)
    return kept


def _figure(picture: Picture, number: int) -> _Figure:
    """The picture as inline SVG whose text stays text, so that the reader's browser supplies every alphabet."""
    stream, settings = io.StringIO(), {"svg.fonttype": "none", "svg.hashsalt": str(number)}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        try:
            picture.gallery().savefig(
                stream, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
            )
        except ModelselError as error:
            return _Figure(number + 1, picture.title, f"This could not be drawn. {error}")
    box, drawing = re.findall(r'<svg [^>]*viewBox="([^"]*)"[^>]*>(.*)</svg>', stream.getvalue(), re.DOTALL)[0]
    # Every figure names its groups alike, and a page's ids must be unique.
    return _Figure(number + 1, picture.title, picture.caption, box, re.sub(r'<g id="[^"]*"', "<g", drawing))
