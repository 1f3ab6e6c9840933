"""A progress bar on standard error, which appears only for work that turns out to be long."""

import sys
import time
from typing import Any

_PATIENCE = 0.7  # seconds


class Progress:
    """Use as a context manager, and call `reach` with the share done."""

    def __init__(self, description: str) -> None:
        self._description = description
        self._began = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def reach(self, share: float, description: str | None = None) -> None:
        if self._bar is None and time.monotonic() - self._began > _PATIENCE and _watched():
            self._bar = _new_bar()
        if self._bar is not None:
            self._bar.update(
                self._bar.task_ids[0], completed=min(share, 1.0), description=description or self._description
            )


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _new_bar() -> Any:
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1.0)
    bar.start()
    return bar
