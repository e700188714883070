"""Conforming sessions, described in variants.json. AGENTCONFORM_VARIANT selects one."""

import os
import sqlite3
from typing import override

from sqlite_session import Item, SqliteSession


class VolatileSession(SqliteSession):
    @override
    def connect(self, path: str) -> sqlite3.Connection:
        return super().connect(":memory:")

    @override
    def select_items(self, limit: int | None) -> list[Item]:
        return super().select_items(None if limit is None else max(limit, 0))


class ExclusiveSession(SqliteSession):
    @override
    def connect(self, path: str) -> sqlite3.Connection:
        database = super().connect(path)
        database.executescript("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        return database

    @override
    def select_items(self, limit: int | None) -> list[Item]:
        if limit is not None and limit < 0:
            raise ValueError(f"limit must not be negative, got {limit}")
        return super().select_items(limit)


variants: dict[str, tuple[type[SqliteSession], list[str]]] = {
    "no-bug": (SqliteSession, []),
    "volatile-memory": (VolatileSession, ["volatile"]),
    "exclusive-lock": (ExclusiveSession, ["exclusive"]),
}
session_class, traits = variants[os.environ["AGENTCONFORM_VARIANT"]]


def create_store(location: str, session_id: str) -> SqliteSession:
    return session_class(location, session_id)


def close_store(store: SqliteSession) -> None:
    store.close()
