"""A SQLite connection that runs the named statements of statements.sql."""

import json
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

type Row = dict[str, Any]

DIRECTORY = Path(__file__).parent
BUSY_TIMEOUT_SECONDS = 30
SQL_EDITS: dict[str, list[list[str]]] = json.loads((DIRECTORY / "sql_edits.json").read_text())


def load_statements(variant: str) -> dict[str, str]:
    """Return the statements by name, with the variant's [name, old, new] edits applied."""
    parts = re.split(r"^-- name: (\w+)\n", (DIRECTORY / "statements.sql").read_text(), flags=re.MULTILINE)
    statements = dict(zip(parts[1::2], map(str.strip, parts[2::2]), strict=True))
    for name, old, new in SQL_EDITS.get(variant, []):
        if old not in statements[name]:
            raise ValueError(f"variant {variant}: statement {name} does not contain {old!r}")
        statements[name] = statements[name].replace(old, new)
    return statements


class Database:
    """One connection, which threads share under a lock."""

    def __init__(self, path: str, statements: Mapping[str, str]) -> None:
        self.statements = statements
        self.lock = threading.RLock()
        self.connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, autocommit=True, check_same_thread=False)
        self.connection.row_factory = sqlite3.Row
        self.configure()

    def configure(self) -> None:
        """Retry on SQLITE_BUSY, because a change of journal mode bypasses the busy timeout."""
        deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
        while True:
            try:
                self.connection.executescript(self.statements["configure"])
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.002)

    @contextmanager
    def begin(self, mode: str) -> Iterator[None]:
        """Run the block in a transaction of that mode, DEFERRED or IMMEDIATE."""
        with self.lock:
            self.connection.execute(f"BEGIN {mode}")
            try:
                yield
            except BaseException:
                self.connection.execute("ROLLBACK")
                raise
            self.connection.execute("COMMIT")

    def execute(self, name: str, parameters: Row) -> list[Row]:
        return self.execute_sql(self.statements[name], parameters)

    def execute_sql(self, sql: str, parameters: Row) -> list[Row]:
        with self.lock:
            return [dict(row) for row in self.connection.execute(sql, parameters)]

    def close(self) -> None:
        with self.lock:
            self.connection.close()
