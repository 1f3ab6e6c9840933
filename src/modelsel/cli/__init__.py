"""The `modelsel` command."""

import gc
import io
import os
import sys
import threading
from collections.abc import Sequence

from modelsel.errors import ModelselError


def main() -> None:
    """Run the command line on a thread, so that Ctrl-C is answered even inside a kernel or the compiler."""
    # The libraries make many objects that live to the end, and collecting among them slows start and exit.
    gc.set_threshold(20_000)
    status = [1]
    worker = threading.Thread(target=lambda: status.append(run(sys.argv[1:])), daemon=True)
    try:
        worker.start()
        while worker.is_alive():
            worker.join(0.2)
    except KeyboardInterrupt:
        show_cursor = "\x1b[?25h\n" if sys.stderr.isatty() else ""
        os.write(2, f"{show_cursor}modelsel: interrupted\n".encode())
        os._exit(130)
    gc.freeze()
    sys.exit(status[-1])


def run(arguments: Sequence[str]) -> int:
    """Carry out a command and return its exit status: 2, with one message, for input that cannot be used."""
    from cyclopts import CycloptsError

    from modelsel.cli import choosing, deciding, evidence, focusing, reporting, studying, uncertainty, validating  # noqa: F401  (they join the application)
    from modelsel.cli.app import app, hints_for
    from modelsel.cli.hints import in_use
    from modelsel.display.escaping import printable
    from modelsel.display.origin import typed

    _prepare_streams()
    hints = hints_for(arguments)
    try:
        with typed(arguments), in_use(hints):
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
        sys.stdout.flush()
    except (ModelselError, CycloptsError) as error:
        message = " ".join(str(error).splitlines())
        if isinstance(error, ModelselError):
            message = hints.reword(message)
        print(f"modelsel: error: {printable(message)}", file=sys.stderr)
        return 2
    except MemoryError:
        print(
            "modelsel: error: This needs more memory than there is. Use fewer rows, terms or workers.", file=sys.stderr
        )
        return 2
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _prepare_streams() -> None:
    """Redirected output is UTF-8, like every file that a command writes. Elsewhere, what cannot be encoded is spelt."""
    from modelsel.display.escaping import SPELL

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors=SPELL)
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(errors=SPELL)
