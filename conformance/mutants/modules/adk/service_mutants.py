"""Session services with one bug each, described in variants.json. AGENTCONFORM_VARIANT selects one."""

import asyncio
import collections
import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator
from typing import Any, ClassVar, override

from google.adk.errors import StaleSessionError
from google.adk.events.event import Event
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.session import Session

from sqlite_service import Key, SqliteService, State, get_key


async def simulate_round_trip() -> None:
    await asyncio.sleep(0.001)


class CreateOverwrites(SqliteService):
    @override
    def insert_session(self, key: Key) -> None:
        self.database.execute("DELETE FROM sessions WHERE session = ?", (self.encode_names(*key),))
        super().insert_session(key)


class ListIgnoresUser(SqliteService):
    @override
    def select_sessions(self, app_name: str, user_id: str | None) -> list[Session]:
        return super().select_sessions(app_name, None)


class ListOrderReversed(SqliteService):
    session_order = "update_time DESC"


class ColonJoinedNames(SqliteService):
    @override
    def encode_names(self, *names: str) -> str:
        return f"{len(names)}:{json.dumps(':'.join(names))}"


class LowercasedNames(SqliteService):
    @override
    def encode_names(self, *names: str) -> str:
        return super().encode_names(*(name.lower() for name in names))


class StrippedNul(SqliteService):
    @override
    def write_entry(self, key: Key, name: str, value: Any) -> None:
        super().write_entry(key, name, value.replace("\0", "") if isinstance(value, str) else value)


class FixedEventColumns(SqliteService):
    @override
    def encode_event(self, event: Event) -> str:
        columns = {"id", "invocation_id", "author", "timestamp", "content", "actions"}
        return json.dumps({k: v for k, v in json.loads(super().encode_event(event)).items() if k in columns})


class DeleteKeepsEvents(SqliteService):
    @override
    def delete_events(self, key: Key) -> None:
        pass


class DeleteRemovesUserState(SqliteService):
    @override
    def delete_state(self, key: Key, prefix: str = "") -> None:
        super().delete_state(key, prefix)
        super().delete_state(key, "user:")


class UserStateAcrossApps(SqliteService):
    @override
    def encode_owner(self, key: Key, name: str) -> str:
        return super().encode_owner(key._replace(app_name="") if name.startswith("user:") else key, name)


class TempStateStored(SqliteService):
    @override
    def write_state(self, key: Key, delta: State) -> None:
        for name, value in delta.items():
            self.write_entry(key, name, value)


class MergedObjects(SqliteService):
    @override
    def write_entry(self, key: Key, name: str, value: Any) -> None:
        stored = self.read_state(key).get(name)
        super().write_entry(key, name, stored | value if isinstance(stored, dict) and isinstance(value, dict) else value)


class NullDeletesKey(SqliteService):
    @override
    def read_state(self, key: Key) -> State:
        return {name: value for name, value in super().read_state(key).items() if value is not None}


class RecentKeepsOldest(SqliteService):
    @override
    def select_events(self, key: Key, config: GetSessionConfig) -> list[Event]:
        events = super().select_events(key, GetSessionConfig(after_timestamp=config.after_timestamp))
        return events[: config.num_recent_events]


class EventsOrderedById(SqliteService):
    newest_events_first = "id DESC"


class AfterTimestampExclusive(SqliteService):
    timestamp_operator = ">"


class NoStaleCheck(SqliteService):
    @override
    def is_stale(self, session: Session, stored: Session) -> bool:
        return False


class StaleEventStored(SqliteService):
    @override
    async def store_event(self, session: Session, event: Event) -> str:
        try:
            return await super().store_event(session, event)
        except StaleSessionError:
            self.insert_event(get_key(session), event)
            raise


class TimestampAsRevision(SqliteService):
    @override
    def is_stale(self, session: Session, stored: Session) -> bool:
        return session.last_update_time < stored.last_update_time


class PartialEventStored(SqliteService):
    @override
    async def append_event(self, session: Session, event: Event) -> Event:
        if event.partial:
            self.insert_event(get_key(session), event)
        return await super().append_event(session, event)


class AppStateReadModifyWrite(SqliteService):
    @override
    async def store_event(self, session: Session, event: Event) -> str:
        key = get_key(session)
        app_state = {name: value for name, value in self.read_state(key).items() if name.startswith("app:")}
        await simulate_round_trip()
        with self.begin_transaction():
            revision = self.advance_revision(session, event.timestamp)
            self.insert_event(key, event)
            self.delete_state(key, "app:")
            self.write_state(key, app_state | event.actions.state_delta)
        return revision


class SharedCacheMemory(SqliteService):
    @override
    def connect(self, path: str) -> sqlite3.Connection:
        return super().connect(f"file:{path}?mode=memory&cache=shared")


class WriteBehind(SqliteService):
    buffers: ClassVar[dict[str, list[tuple[Key, Event]]]] = collections.defaultdict(list)

    @override
    def insert_event(self, key: Key, event: Event) -> None:
        self.buffers[self.location].append((key, event))

    @override
    @contextlib.contextmanager
    def begin_transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        self.flush_buffer()
        with super().begin_transaction(mode):
            yield

    @override
    def close(self) -> None:
        self.flush_buffer()
        super().close()

    def flush_buffer(self) -> None:
        for key, event in self.buffers.pop(self.location, []):
            super().insert_event(key, event)


class SeparateStateCommit(SqliteService):
    @override
    async def store_event(self, session: Session, event: Event) -> str:
        with self.begin_transaction():
            revision = self.advance_revision(session, event.timestamp)
            self.insert_event(get_key(session), event)
        await simulate_round_trip()
        with self.begin_transaction():
            self.write_state(get_key(session), event.actions.state_delta)
        return revision


class CheckThenCreateSchema(SqliteService):
    @override
    def create_schema(self) -> None:
        if not self.database.execute("SELECT 1 FROM sqlite_schema").fetchall():
            with self.begin_transaction():
                for statement in self.schema:
                    self.database.execute(statement.replace(" IF NOT EXISTS", ""))


class LimitAfterLoading(SqliteService):
    @override
    def select_events(self, key: Key, config: GetSessionConfig) -> list[Event]:
        events = super().select_events(key, GetSessionConfig(after_timestamp=config.after_timestamp))
        count = config.num_recent_events
        return events if count is None else events[max(len(events) - count, 0) :]


service_class = {
    "": SqliteService,
    "create-overwrites": CreateOverwrites,
    "list-ignores-user": ListIgnoresUser,
    "list-order-reversed": ListOrderReversed,
    "colon-joined-names": ColonJoinedNames,
    "lowercased-names": LowercasedNames,
    "stripped-nul": StrippedNul,
    "fixed-event-columns": FixedEventColumns,
    "delete-keeps-events": DeleteKeepsEvents,
    "delete-removes-user-state": DeleteRemovesUserState,
    "user-state-across-apps": UserStateAcrossApps,
    "temp-state-stored": TempStateStored,
    "merged-objects": MergedObjects,
    "null-deletes-key": NullDeletesKey,
    "recent-keeps-oldest": RecentKeepsOldest,
    "events-ordered-by-id": EventsOrderedById,
    "after-timestamp-exclusive": AfterTimestampExclusive,
    "no-stale-check": NoStaleCheck,
    "stale-event-stored": StaleEventStored,
    "timestamp-as-revision": TimestampAsRevision,
    "partial-event-stored": PartialEventStored,
    "app-state-read-modify-write": AppStateReadModifyWrite,
    "shared-cache-memory": SharedCacheMemory,
    "write-behind": WriteBehind,
    "separate-state-commit": SeparateStateCommit,
    "check-then-create-schema": CheckThenCreateSchema,
    "limit-after-loading": LimitAfterLoading,
}[os.environ.get("AGENTCONFORM_VARIANT", "")]


def create_store(location: str) -> SqliteService:
    return service_class(location)


def close_store(store: SqliteService) -> None:
    store.close()
