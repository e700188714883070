"""A correct OpenAI Agents Session on SQLite. The variants override its small methods."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from typing import Any

type Item = dict[str, Any]


class SqliteSession:
    schema = (
        "CREATE TABLE IF NOT EXISTS items (position INTEGER PRIMARY KEY, session TEXT, data TEXT)",
        "CREATE INDEX IF NOT EXISTS items_by_session ON items (session, position)",
    )
    session_settings: Any = None

    def __init__(self, location: str, session_id: str) -> None:
        self.location = location
        self.session_id = session_id
        self.key = self.encode_id(session_id)
        self.database = self.connect(f"{location}/db")
        self.database.execute("PRAGMA synchronous = OFF")  # commits still survive SIGKILL
        self.create_schema()

    async def get_items(self, limit: int | None = None) -> list[Item]:
        if limit is None and self.session_settings is not None:
            limit = self.session_settings.limit
        with self.begin_transaction("DEFERRED"):
            return self.select_items(limit)

    async def add_items(self, items: list[Item]) -> None:
        with self.begin_transaction():
            self.insert_items(items)

    async def pop_item(self) -> Item | None:
        with self.begin_transaction():
            items = self.select_items(1)
            self.delete_newest_item()
        return items[0] if items else None

    async def clear_session(self) -> None:
        with self.begin_transaction():
            self.database.execute("DELETE FROM items WHERE session = ?", (self.key,))

    def close(self) -> None:
        self.database.close()

    def connect(self, path: str) -> sqlite3.Connection:
        return sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False, uri=True)

    def create_schema(self) -> None:
        with self.begin_transaction():
            for statement in self.schema:
                self.database.execute(statement)

    @contextlib.contextmanager
    def begin_transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        self.database.execute(f"BEGIN {mode}")
        with self.database:
            yield

    def encode_id(self, session_id: str) -> str:
        """Escape NUL and lone surrogates, which SQLite text cannot hold."""
        return json.dumps(session_id)[1:-1]

    def encode_item(self, item: Item) -> str:
        return json.dumps(item)

    def select_items(self, limit: int | None) -> list[Item]:
        """Return the newest limit items, oldest first. A negative limit returns all."""
        rows = self.database.execute(
            "SELECT data FROM items WHERE session = ? ORDER BY position DESC LIMIT ?",
            (self.key, -1 if limit is None else limit),
        ).fetchall()
        return [json.loads(data) for (data,) in reversed(rows)]

    def insert_items(self, items: list[Item]) -> None:
        rows = [(self.key, self.encode_item(item)) for item in items]
        self.database.executemany("INSERT INTO items (session, data) VALUES (?, ?)", rows)

    def delete_newest_item(self) -> None:
        self.database.execute("DELETE FROM items WHERE position = (SELECT max(position) FROM items WHERE session = ?)", (self.key,))
