"""Blocks as HTML, for notebooks. Every string is escaped."""

from collections.abc import Sequence
from html import escape

from modelsel.display.document import Block, Bullets, Heading, Note, Paragraph, Table


def html(blocks: Sequence[Block]) -> str:
    # The classes stop a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_element, blocks))}</div>'


def _element(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h4>{escape(text)}</h4>"
        case Paragraph(text, strong):
            return f"<p><strong>{escape(text)}</strong></p>" if strong else f"<p>{escape(text)}</p>"
        case Note(text):
            return f"<p><em>{escape(text)}</em></p>"
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
        case Table(header, _, labels):
            body = "".join(_row("td", row, labels) for row in block.with_indent("\N{EM SPACE}"))
            return f"<table><thead>{_row('th', header, labels)}</thead><tbody>{body}</tbody></table>"


def _row(tag: str, cells: Sequence[str], labels: int) -> str:
    sides = ["left"] * labels + ["right"] * (len(cells) - labels)
    inner = (
        f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>' for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(inner)}</tr>"
