"""A study's SQLite file: its plan, and each replicate's outcomes. `docs/stores.md` gives the format.

Every write is one transaction, so a killed process or a full disk leaves what was there before.
"""

import contextlib
import json
import math
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modelsel.arrays import Floats
from modelsel.decision.plan import Plan
from modelsel.errors import StoreError
from modelsel.selection.tuning import Tuning
from modelsel.simulation.outcomes import OUTCOMES

FORMAT = 1

_APPLICATION = int.from_bytes(b"mdsl")
_PATIENCE = 0.5  # seconds between commits, each of which waits for the disk
_TABLES = (
    "settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "scenarios (scenario INTEGER PRIMARY KEY, batch INTEGER NOT NULL, checksum REAL NOT NULL)",
    "methods (method INTEGER PRIMARY KEY, name TEXT NOT NULL, definition TEXT NOT NULL, UNIQUE (name, definition))",
    "tunings (scenario INTEGER, method INTEGER, loss TEXT, penalty REAL, bar REAL, replicates INTEGER,"
    " PRIMARY KEY (scenario, method))",
    "outcomes (scenario INTEGER, method INTEGER, first INTEGER, count INTEGER NOT NULL, predicted INTEGER NOT NULL,"
    " data BLOB NOT NULL, PRIMARY KEY (scenario, method, first))",
)
# Another process may have stored more of a batch meanwhile.
_ADD_OUTCOMES = (
    "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (scenario, method, first) DO UPDATE"
    " SET count = excluded.count, predicted = excluded.predicted, data = excluded.data"
    " WHERE excluded.count >= count AND excluded.predicted >= predicted"
)


class Held(NamedTuple):
    """What is stored of one method's batch: how many replicates, and whether with their prediction loss."""

    replicates: int = 0
    predicted: bool = False


@contextlib.contextmanager
def open_database(path: str | PathLike[str], plan: Plan | None = None) -> Iterator["ResultsDatabase"]:
    """An existing store, or with a `plan` a new one. A file that is anything else is left as it is."""
    if not isinstance(path, str | PathLike) or not str(path):
        raise StoreError(f"A store is the path of a file, not {path!r}.")
    try:
        address = f"{Path(path).expanduser().absolute().as_uri()}?mode={'rwc' if plan else 'rw'}"
        with contextlib.closing(sqlite3.connect(address, timeout=60, uri=True, isolation_level=None)) as connection:
            database = ResultsDatabase(connection, str(path), plan)
            try:
                yield database
            finally:
                database.commit()
    except (sqlite3.Error, zlib.error) as error:
        raise StoreError(f"Cannot use the store {path}: {error}. Whatever it held before is unchanged.") from error


class ResultsDatabase:
    def __init__(self, connection: sqlite3.Connection, name: str, plan: Plan | None) -> None:
        self._sql, self.name, self._committed = connection.execute, name, time.monotonic()
        self._waiting: list[tuple[str, Sequence[Any]]] = []
        if plan and not self._one("SELECT count(*) FROM sqlite_master"):
            self._waiting = [(f"CREATE TABLE IF NOT EXISTS {table}", ()) for table in _TABLES]
            self._waiting += [(f"PRAGMA application_id = {_APPLICATION}", ()), (f"PRAGMA user_version = {FORMAT}", ())]
            self._waiting.append(("INSERT OR IGNORE INTO settings VALUES ('plan', ?)", [json.dumps(plan.plain())]))
            self.commit()
        if self._one("PRAGMA application_id") != _APPLICATION:
            raise StoreError(f"{name} is not a store of modelsel's. Name another file.")
        if (version := self._one("PRAGMA user_version")) > FORMAT:
            raise StoreError(f"{name} has format {version}, and this modelsel reads up to {FORMAT}. Upgrade modelsel.")
        self.plan = Plan.of(self.setting("plan"))
        if plan and (difference := self.plan.difference(plan)):
            raise StoreError(f"{name} was made for another plan: {difference}. Name another file.")

    def _one(self, query: str, *values: Any) -> Any:
        row = self._sql(query, values).fetchone()
        return row and row[0]

    def commit(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            self._sql("BEGIN IMMEDIATE")
            for statement in waiting:
                self._sql(*statement)
            self._sql("COMMIT")
        self._committed = time.monotonic()

    def setting(self, key: str) -> Any:
        return json.loads(self._one("SELECT value FROM settings WHERE key = ?", key) or "null")

    def set(self, key: str, value: Any) -> None:
        if self.setting(key) != value:
            self._waiting.append(("REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(value))))

    def enter(self, definitions: Mapping[str, str]) -> dict[str, int]:
        """The methods' numbers. One that has been redefined gets a new one, and its old outcomes stay."""
        query = "SELECT method FROM methods WHERE name = ? AND definition = ?"
        new = [pair for pair in definitions.items() if self._one(query, *pair) is None]
        self._waiting += [("INSERT OR IGNORE INTO methods VALUES (NULL, ?, ?)", pair) for pair in new]
        self.commit()
        return {name: self._one(query, name, definition) for name, definition in definitions.items()}

    def methods(self) -> dict[str, int]:
        """The methods that have outcomes. Of those with one name, the older are numbered after it."""
        query = "SELECT name, method FROM methods WHERE method IN (SELECT method FROM outcomes) ORDER BY method"
        rows = self._sql(query).fetchall()
        newest = dict(rows)
        return {name if newest[name] == number else f"{name}#{number}": number for name, number in rows}

    def batch(self, scenario: int) -> int | None:
        """How many replicates of a scenario are stored together."""
        return self._one("SELECT batch FROM scenarios WHERE scenario = ?", scenario)

    def begin(self, scenario: int, batch: int, checksum: float) -> int:
        """Check that a scenario gives the data that it gave before, and return the size of its batches."""
        self.verify(scenario, checksum)
        if self.batch(scenario) is None:
            self._waiting.append(("INSERT OR IGNORE INTO scenarios VALUES (?, ?, ?)", (scenario, batch, checksum)))
        return self.batch(scenario) or batch

    def verify(self, scenario: int, checksum: float) -> None:
        stored = self._one("SELECT checksum FROM scenarios WHERE scenario = ?", scenario)
        if stored is not None and not math.isclose(stored, checksum, rel_tol=1e-9):
            raise StoreError(
                f"Scenario {scenario} no longer gives the data behind {self.name}: its generator, or NumPy's random "
                "stream, has changed. The store can still be ranked and exported. To simulate, name another file."
            )

    def tunings(self, scenario: int, methods: Mapping[str, int]) -> dict[str, Tuning]:
        query = "SELECT method, loss, penalty, bar, replicates FROM tunings WHERE scenario = ?"
        stored = {number: Tuning(*rest) for number, *rest in self._sql(query, [scenario])}
        return {name: stored[number] for name, number in methods.items() if number in stored}

    def add_tuning(self, scenario: int, method: int, tuning: Tuning) -> None:
        values = (scenario, method, tuning.loss, tuning.penalty, tuning.bar, tuning.replicates)
        self._waiting.append(("INSERT OR IGNORE INTO tunings VALUES (?, ?, ?, ?, ?, ?)", values))

    def held(self, scenario: int, method: int, first: int) -> Held:
        query = "SELECT count, predicted FROM outcomes WHERE scenario = ? AND method = ? AND first = ?"
        return Held(*self._sql(query, (scenario, method, first)).fetchone() or ())

    def extent(self, scenario: int, method: int) -> Held:
        """What is stored of all a method's batches, which are added in order."""
        query = "SELECT total(count), min(predicted) FROM outcomes WHERE scenario = ? AND method = ?"
        count, predicted = self._sql(query, (scenario, method)).fetchone()
        return Held(int(count), bool(predicted))

    def add(self, scenario: int, methods: Sequence[int], first: int, outcomes: Floats, predicted: bool) -> None:
        """Store a batch (replicates, methods, outcomes)."""
        for method, own in zip(methods, outcomes.transpose(1, 2, 0), strict=True):
            data = zlib.compress(own.astype("<f8").tobytes(), 1)
            self._waiting.append((_ADD_OUTCOMES, (scenario, method, first, len(outcomes), predicted, data)))
        if time.monotonic() - self._committed > _PATIENCE:
            self.commit()

    def read(self, scenario: int, method: int, numbers: range) -> Floats:
        """(replicates, outcomes), from the start of a batch."""
        query = "SELECT data FROM outcomes WHERE scenario = ? AND method = ? AND first = ?"
        data = zlib.decompress(self._one(query, scenario, method, numbers.start) or b"")
        return np.frombuffer(data, "<f8").reshape(len(OUTCOMES), -1).T[: len(numbers)]
