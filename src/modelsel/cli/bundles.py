"""The sets of option groups that commands share, and how they reach a verb.

A command takes one set as its parameter `shared`, which cyclopts spreads into the flags of all its groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from modelsel.cli import hints
from modelsel.cli.app import show
from modelsel.cli.flags import (
    FileFlags,
    LossFlags,
    OutputFlags,
    ResponseFlags,
    RunFlags,
    SpaceFlags,
    as_loss,
    as_space,
    given,
)

if TYPE_CHECKING:
    from modelsel.display.result import Result


@Parameter(name="*")
@dataclass(frozen=True)
class Fitting:
    output: OutputFlags | None = None
    response: ResponseFlags | None = None
    file: FileFlags | None = None

    def settings(self) -> dict[str, Any]:
        """The groups as a verb's options."""
        return given(self.response)

    def apply(self, verb: Callable[..., Any], table: str, formula: str | tuple[str, ...], **own: Any) -> Any:
        """Read the table and call the verb, with the command's `own` options beside the shared ones."""
        from modelsel.data.width import read_for
        from modelsel.models.regression import named_columns

        settings = self.settings() | own
        formulas = [formula] if isinstance(formula, str) else formula
        data = read_for(formulas, table, named_columns(settings), **given(self.file))
        hints.current.get().tables.append(data)
        return verb(formula, data, **settings)

    def report(self, verb: Callable[..., "Result"], table: str, formula: str | tuple[str, ...], **own: Any) -> None:
        """As `apply`, and then show the result."""
        show(self.apply(verb, table, formula, **own), self.output, self.file)


@dataclass(frozen=True)
class Searching(Fitting):
    space: SpaceFlags | None = None
    run: RunFlags | None = None

    def settings(self) -> dict[str, Any]:
        return super().settings() | as_space(self.space) | given(self.run)


@dataclass(frozen=True)
class Choosing(Searching):
    loss: LossFlags | None = None

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"loss": as_loss(self.loss)}
