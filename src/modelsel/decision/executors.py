"""Where a study's batches run: on threads, on a user's executor, or on a Dask cluster."""

import contextlib
import pickle
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import Any

from modelsel import extras
from modelsel.errors import OptionError
from modelsel.threads import Pool, thread_pool

_UNKNOWN_WORKERS = 64  # An executor does not say how many it has, and a waiting batch costs little.
_DASK_BUNDLE = 4  # batches, since scheduling a task costs about a tenth as much as running one batch


@contextlib.contextmanager
def batch_pool(workers: int | None, executor: Any, scheduler: str | None) -> Iterator[Pool]:
    """A user's executor or Dask client is left running."""
    if executor is not None and scheduler is not None:
        raise OptionError("Give an executor or a scheduler, and not both.")
    with thread_pool(workers) as threads, contextlib.ExitStack() as stack:
        if scheduler is not None:
            executor = stack.enter_context(_connect(scheduler))
        if hasattr(executor, "get_executor"):
            count = max(sum(executor.nthreads().values()), _UNKNOWN_WORKERS)
            yield Pool(executor.get_executor(pure=False), count, _DASK_BUNDLE)
        elif isinstance(executor, Executor):
            yield Pool(executor, workers or _UNKNOWN_WORKERS)
        elif executor is None:
            yield threads
        else:
            raise OptionError(f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}.")


def check_portable(executor: Any, work: Any) -> None:
    """A pool of processes takes only what plain pickle can send, unlike Dask."""
    if not isinstance(executor, ProcessPoolExecutor):
        return
    try:
        pickle.dumps(work)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise OptionError(
            f"A ProcessPoolExecutor needs your functions to be defined with def at the top of a module: {error}."
        ) from error


def _connect(address: str) -> Any:
    if not isinstance(address, str) or not address.strip():
        raise OptionError(f"scheduler must be an address such as tcp://127.0.0.1:8786, not {address!r}.")
    try:
        return extras.require("distributed", "dask").Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
