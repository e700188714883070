"""A correct ADK session service on SQLite. The variants override its small methods."""

import contextlib
import json
import sqlite3
import time
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple, override

from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events.event import Event
from google.adk.sessions.base_session_service import BaseSessionService, GetSessionConfig, ListSessionsResponse
from google.adk.sessions.session import Session

type State = dict[str, Any]


class Key(NamedTuple):
    app_name: str
    user_id: str
    session_id: str


def get_key(session: Session) -> Key:
    return Key(session.app_name, session.user_id, session.id)


class SqliteService(BaseSessionService):
    schema = (
        "CREATE TABLE IF NOT EXISTS sessions (session TEXT PRIMARY KEY, app, user, key, revision, update_time)",
        "CREATE INDEX IF NOT EXISTS sessions_by_user ON sessions (app, user)",
        "CREATE TABLE IF NOT EXISTS events (position INTEGER PRIMARY KEY, session, id, timestamp, data)",
        "CREATE INDEX IF NOT EXISTS events_by_session ON events (session, position)",
        "CREATE TABLE IF NOT EXISTS state (owner, name, value, PRIMARY KEY (owner, name))",
    )
    newest_events_first = "position DESC"
    timestamp_operator = ">="
    session_order = "update_time"

    def __init__(self, location: str) -> None:
        self.location = location
        self.database = self.connect(f"{location}/db")
        self.database.execute("PRAGMA synchronous = OFF")  # commits still survive SIGKILL
        self.create_schema()

    @override
    async def create_session(self, *, app_name: str, user_id: str, state: State | None = None, session_id: str | None = None) -> Session:
        key = Key(app_name, user_id, self.normalize_id(session_id or "") or str(uuid.uuid4()))
        with self.begin_transaction():
            self.insert_session(key)
            self.write_state(key, state or {})
            session = self.select_session(key)
            assert session is not None
            session.state = self.read_state(key)
        return session

    @override
    async def get_session(self, *, app_name: str, user_id: str, session_id: str, config: GetSessionConfig | None = None) -> Session | None:
        key = Key(app_name, user_id, self.normalize_id(session_id))
        with self.begin_transaction("DEFERRED"):
            if session := self.select_session(key):
                session.state = self.read_state(key)
                session.events = self.select_events(key, config or GetSessionConfig())
        return session

    @override
    async def list_sessions(self, *, app_name: str, user_id: str | None = None) -> ListSessionsResponse:
        with self.begin_transaction("DEFERRED"):
            return ListSessionsResponse(sessions=self.select_sessions(app_name, user_id))

    @override
    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        key = Key(app_name, user_id, self.normalize_id(session_id))
        with self.begin_transaction():
            self.database.execute("DELETE FROM sessions WHERE session = ?", (self.encode_names(*key),))
            self.delete_events(key)
            self.delete_state(key)

    @override
    async def get_user_state(self, *, app_name: str, user_id: str) -> State:
        with self.begin_transaction("DEFERRED"):
            state = self.read_state(Key(app_name, user_id, ""))
        return {name.removeprefix("user:"): value for name, value in state.items() if name.startswith("user:")}

    @override
    async def append_event(self, session: Session, event: Event) -> Event:
        if event.partial:
            return event
        session._storage_update_marker = await self.store_event(session, event)
        session.last_update_time = event.timestamp
        return await super().append_event(session, event)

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

    def normalize_id(self, session_id: str) -> str:
        return session_id

    def encode_names(self, *names: str) -> str:
        """Join names unambiguously, and escape NUL and lone surrogates."""
        return json.dumps(names)

    def insert_session(self, key: Key) -> None:
        columns = self.encode_names(*key), self.encode_names(key.app_name), self.encode_names(key.user_id)
        try:
            self.database.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?)",
                (*columns, json.dumps(key), uuid.uuid4().hex, time.time()),
            )
        except sqlite3.IntegrityError:
            raise AlreadyExistsError(f"session {key} already exists") from None

    def decode_session(self, row: tuple[str, str, float]) -> Session:
        app_name, user_id, session_id = json.loads(row[0])
        session = Session(app_name=app_name, user_id=user_id, id=session_id, last_update_time=row[2])
        session._storage_update_marker = row[1]
        return session

    def select_session(self, key: Key) -> Session | None:
        query = "SELECT key, revision, update_time FROM sessions WHERE session = ?"
        row = self.database.execute(query, (self.encode_names(*key),)).fetchone()
        return self.decode_session(row) if row else None

    def select_sessions(self, app_name: str, user_id: str | None) -> list[Session]:
        rows = self.database.execute(
            f"SELECT key, revision, update_time FROM sessions WHERE app = ? AND user = coalesce(?, user) ORDER BY {self.session_order}",
            (self.encode_names(app_name), None if user_id is None else self.encode_names(user_id)),
        )
        return [self.decode_session(row) for row in rows]

    async def store_event(self, session: Session, event: Event) -> str:
        """Store event and its state delta, and return the session's new revision."""
        with self.begin_transaction():
            revision = self.advance_revision(session, event.timestamp)
            self.insert_event(get_key(session), event)
            self.write_state(get_key(session), event.actions.state_delta)
        return revision

    def advance_revision(self, session: Session, update_time: float) -> str:
        stored = self.select_session(get_key(session))
        if stored is None:
            raise SessionNotFoundError(f"session {get_key(session)} does not exist")
        if self.is_stale(session, stored):
            raise StaleSessionError(f"session {get_key(session)} changed after it was read")
        revision = uuid.uuid4().hex
        self.database.execute(
            "UPDATE sessions SET revision = ?, update_time = ? WHERE session = ?",
            (revision, update_time, self.encode_names(*get_key(session))),
        )
        return revision

    def is_stale(self, session: Session, stored: Session) -> bool:
        return session._storage_update_marker != stored._storage_update_marker

    def encode_event(self, event: Event) -> str:
        return self._trim_temp_delta_state(event.model_copy(deep=True)).model_dump_json(exclude_none=True)

    def insert_event(self, key: Key, event: Event) -> None:
        self.database.execute(
            "INSERT INTO events (session, id, timestamp, data) VALUES (?, ?, ?, ?)",
            (self.encode_names(*key), event.id, event.timestamp, self.encode_event(event)),
        )

    def select_events(self, key: Key, config: GetSessionConfig) -> list[Event]:
        rows = self.database.execute(
            "SELECT data FROM events WHERE session = :session"
            f" AND (:after IS NULL OR timestamp {self.timestamp_operator} :after)"
            f" ORDER BY {self.newest_events_first} LIMIT coalesce(:count, -1)",
            {"session": self.encode_names(*key), "after": config.after_timestamp, "count": config.num_recent_events},
        ).fetchall()
        return [Event.model_validate_json(data) for (data,) in reversed(rows)]

    def delete_events(self, key: Key) -> None:
        self.database.execute("DELETE FROM events WHERE session = ?", (self.encode_names(*key),))

    def encode_owner(self, key: Key, name: str) -> str:
        """Return the app, user or session that owns the state entry name."""
        return self.encode_names(*key[: 1 if name.startswith("app:") else 2 if name.startswith("user:") else 3])

    def read_state(self, key: Key) -> State:
        owners = [self.encode_owner(key, prefix) for prefix in ("app:", "user:", "")]
        rows = self.database.execute("SELECT name, value FROM state WHERE owner IN (?, ?, ?)", owners)
        return {json.loads(name): json.loads(value) for name, value in rows}

    def write_state(self, key: Key, delta: State) -> None:
        for name, value in delta.items():
            if not name.startswith("temp:"):
                self.write_entry(key, name, value)

    def write_entry(self, key: Key, name: str, value: Any) -> None:
        row = self.encode_owner(key, name), json.dumps(name), json.dumps(value)
        self.database.execute("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", row)

    def delete_state(self, key: Key, prefix: str = "") -> None:
        self.database.execute("DELETE FROM state WHERE owner = ?", (self.encode_owner(key, prefix),))
