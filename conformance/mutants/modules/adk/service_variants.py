"""Conforming session services, described in variants.json. AGENTCONFORM_VARIANT selects one."""

import os
import re
import sqlite3
from typing import Any, override

from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events.event import Event
from google.adk.sessions.session import Session

from sqlite_service import Key, SqliteService, get_key


class VolatileService(SqliteService):
    newest_events_first = "timestamp DESC, position DESC"

    @override
    async def append_event(self, session: Session, event: Event) -> Event:
        try:
            return await super().append_event(session, event)
        except SessionNotFoundError:
            return event

    @override
    def connect(self, path: str) -> sqlite3.Connection:
        return super().connect(":memory:")

    @override
    def normalize_id(self, session_id: str) -> str:
        return session_id.strip()

    @override
    def select_sessions(self, app_name: str, user_id: str | None) -> list[Session]:
        sessions = super().select_sessions(app_name, user_id)
        for session in sessions:
            session.state = self.read_state(get_key(session))
        return sessions

    @override
    def is_stale(self, session: Session, stored: Session) -> bool:
        return False


def validate_text(value: Any) -> None:
    """Reject a value that contains NUL or a lone surrogate, as PostgreSQL does."""
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise ValueError(f"{value!r} contains NUL or a lone surrogate")
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            validate_text(item)


class ExclusiveService(SqliteService):
    newest_events_first = "timestamp DESC, id DESC"

    @override
    def connect(self, path: str) -> sqlite3.Connection:
        database = super().connect(path)
        database.executescript("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        return database

    @override
    def encode_names(self, *names: str) -> str:
        validate_text(names)
        return super().encode_names(*names)

    @override
    def insert_session(self, key: Key) -> None:
        if any(len(name) > 128 for name in key):
            raise ValueError(f"{key} has a name longer than 128 characters")
        super().insert_session(key)

    @override
    def write_entry(self, key: Key, name: str, value: Any) -> None:
        validate_text([name, value])
        super().write_entry(key, name, value)


variants: dict[str, tuple[type[SqliteService], list[str]]] = {
    "no-bug": (SqliteService, []),
    "volatile-memory": (VolatileService, ["volatile"]),
    "exclusive-lock": (ExclusiveService, ["exclusive"]),
}
service_class, traits = variants[os.environ["AGENTCONFORM_VARIANT"]]


def create_store(location: str) -> SqliteService:
    return service_class(location)


def close_store(store: SqliteService) -> None:
    store.close()
