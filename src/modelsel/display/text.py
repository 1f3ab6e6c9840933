"""Blocks in a terminal. Every string goes in as `Text`, so none is read as markup."""

import io
import shutil
import sys
from collections.abc import Iterator, Sequence

from rich import box, table
from rich.console import Console, Group, RenderableType
from rich.constrain import Constrain
from rich.text import Text

from modelsel.display.document import Block, Bullets, Heading, Note, Paragraph, Table
from modelsel.display.escaping import encodable, printable

_PROSE_WIDTH = 100


def renderable(blocks: Sequence[Block]) -> RenderableType:
    return Group(*_spaced(blocks))


def plain(blocks: Sequence[Block]) -> str:
    """Text that standard output can take, whatever its encoding."""
    stream = io.StringIO()
    Console(file=stream, width=_columns(), color_system=None, force_jupyter=False).print(renderable(blocks))
    return _fitted("\n".join(line.rstrip() for line in stream.getvalue().splitlines()))


def show(blocks: Sequence[Block]) -> None:
    """Print to standard output, with emphasis if that is a terminal."""
    if sys.stdout.isatty():
        Console().print(renderable(blocks))
    else:
        print(plain(blocks))


def _fitted(text: str) -> str:
    return encodable(text, getattr(sys.stdout, "encoding", None) or "utf-8")


def _shown(text: str) -> str:
    return _fitted(printable(text))


def _columns() -> int:
    return shutil.get_terminal_size((_PROSE_WIDTH, 24)).columns


def _spaced(blocks: Sequence[Block]) -> Iterator[RenderableType]:
    for i, block in enumerate(blocks):
        if (
            i
            and not isinstance(blocks[i - 1], Heading)
            and not (isinstance(block, Note) and isinstance(blocks[i - 1], Note | Table | Paragraph))
        ):
            yield Text()
        match block:
            case Heading(text):
                yield Text(_shown(text), "bold")
            case Paragraph(text, strong):
                yield Constrain(Text(_shown(text), "bold" if strong else ""), _PROSE_WIDTH)
            case Note(text):
                yield Constrain(Text(_shown(text), "italic"), _PROSE_WIDTH)
            case Bullets(items):
                listed = table.Table.grid(padding=(0, 1, 0, 0))
                for item in items:
                    listed.add_row("-", Text(_shown(item), overflow="fold"))
                yield Constrain(listed, _PROSE_WIDTH)
            case Table():
                yield _table(block)


def _table(block: Table) -> table.Table:
    drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="")
    headers, rows = list(map(_shown, block.header)), [list(map(_shown, row)) for row in block.with_indent("  ")]
    cells = [max((len(row[i]) for row in rows), default=0) for i in range(len(headers))]
    roomy = sum(max(width, len(header)) + 2 for width, header in zip(cells, headers, strict=True)) <= _columns()
    for i, (header, width) in enumerate(zip(headers, cells, strict=True)):
        if i < block.labels:
            drawn.add_column(Text(header), overflow="fold")
        else:  # A number is never cut. Where room is short, its header wraps.
            width = max([width, *map(len, [header] if roomy else header.split())])
            drawn.add_column(Text(header), justify="right", width=width, overflow="fold")
    for row in rows:
        drawn.add_row(*map(Text, row))
    return drawn
