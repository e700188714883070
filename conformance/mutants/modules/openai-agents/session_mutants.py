"""Sessions with one bug each, described in variants.json. AGENTCONFORM_VARIANT selects one."""

import asyncio
import collections
import contextlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator
from typing import ClassVar, override

from sqlite_session import Item, SqliteSession


async def simulate_round_trip() -> None:
    await asyncio.sleep(0.001)


class CachedHistory(SqliteSession):
    history: list[Item] | None = None

    @override
    async def get_items(self, limit: int | None = None) -> list[Item]:
        if limit is not None or self.session_settings is not None:
            return await super().get_items(limit)
        if self.history is None:
            self.history = await super().get_items()
        return self.history

    @override
    @contextlib.contextmanager
    def begin_transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        if mode == "IMMEDIATE":
            self.history = None
        with super().begin_transaction(mode):
            yield


class DeduplicatedItems(SqliteSession):
    @override
    def insert_items(self, items: list[Item]) -> None:
        stored = self.select_items(None)
        super().insert_items([item for item in items if item not in stored])


class LowercasedId(SqliteSession):
    @override
    def encode_id(self, session_id: str) -> str:
        return super().encode_id(session_id.lower())


class SanitizedId(SqliteSession):
    @override
    def encode_id(self, session_id: str) -> str:
        return re.sub(r"[^A-Za-z0-9_-]", "_", session_id)


class TruncatedId(SqliteSession):
    @override
    def encode_id(self, session_id: str) -> str:
        return super().encode_id(session_id[:255])


class DroppedNulls(SqliteSession):
    @override
    def encode_item(self, item: Item) -> str:
        return json.dumps(json.loads(json.dumps(item), object_pairs_hook=lambda pairs: {k: v for k, v in pairs if v is not None}))


class ReplacedSurrogates(SqliteSession):
    @override
    def encode_item(self, item: Item) -> str:
        return json.dumps(item, ensure_ascii=False).encode(errors="replace").decode()


class ClearByPrefix(SqliteSession):
    @override
    async def clear_session(self) -> None:
        self.database.execute("DELETE FROM items WHERE instr(session, ?) = 1", (self.key,))


class ClearFirstPage(SqliteSession):
    @override
    async def clear_session(self) -> None:
        self.database.execute("DELETE FROM items WHERE position IN (SELECT position FROM items WHERE session = ? LIMIT 100)", (self.key,))


class ReadModifyWrite(SqliteSession):
    @override
    async def add_items(self, items: list[Item]) -> None:
        history = self.select_items(None)
        await simulate_round_trip()
        with self.begin_transaction():
            self.database.execute("DELETE FROM items WHERE session = ?", (self.key,))
            self.insert_items(history + items)


class SharedCacheMemory(SqliteSession):
    @override
    def connect(self, path: str) -> sqlite3.Connection:
        return super().connect(f"file:{path}?mode=memory&cache=shared")


class WriteBehind(SqliteSession):
    buffers: ClassVar[dict[tuple[str, str], list[Item]]] = collections.defaultdict(list)

    @override
    async def add_items(self, items: list[Item]) -> None:
        self.buffers[self.location, self.key] += items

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
        if items := self.buffers.pop((self.location, self.key), None):
            with super().begin_transaction():
                self.insert_items(items)


class CommitPerItem(SqliteSession):
    @override
    async def add_items(self, items: list[Item]) -> None:
        for item in items:
            await super().add_items([item])
            await simulate_round_trip()


class CheckThenCreateSchema(SqliteSession):
    @override
    def create_schema(self) -> None:
        if not self.database.execute("SELECT 1 FROM sqlite_schema").fetchall():
            with self.begin_transaction():
                for statement in self.schema:
                    self.database.execute(statement.replace(" IF NOT EXISTS", ""))


class LimitAfterLoading(SqliteSession):
    @override
    def select_items(self, limit: int | None) -> list[Item]:
        items = super().select_items(None)
        return items if limit is None or limit < 0 else items[max(len(items) - limit, 0) :]


class ZeroLimitIgnored(SqliteSession):
    @override
    def select_items(self, limit: int | None) -> list[Item]:
        return super().select_items(limit or None)


class LimitKeepsOldest(SqliteSession):
    @override
    async def get_items(self, limit: int | None = None) -> list[Item]:
        items = await super().get_items(limit)
        return self.select_items(None)[: len(items)]


class LimitNewestFirst(SqliteSession):
    @override
    async def get_items(self, limit: int | None = None) -> list[Item]:
        items = await super().get_items(limit)
        return items if limit is None or limit < 0 else items[::-1]


class DefaultPageSize(SqliteSession):
    @override
    def select_items(self, limit: int | None) -> list[Item]:
        return super().select_items(100 if limit is None else limit)


class PopByValue(SqliteSession):
    @override
    def delete_newest_item(self) -> None:
        for item in self.select_items(1):
            self.database.execute("DELETE FROM items WHERE session = ? AND data = ?", (self.key, self.encode_item(item)))


class SelectThenDelete(SqliteSession):
    @override
    async def pop_item(self) -> Item | None:
        items = self.select_items(1)
        await simulate_round_trip()
        self.delete_newest_item()
        return items[0] if items else None


session_class = {
    "": SqliteSession,
    "cached-history": CachedHistory,
    "deduplicated-items": DeduplicatedItems,
    "lowercased-id": LowercasedId,
    "sanitized-id": SanitizedId,
    "truncated-id": TruncatedId,
    "dropped-nulls": DroppedNulls,
    "replaced-surrogates": ReplacedSurrogates,
    "clear-by-prefix": ClearByPrefix,
    "clear-first-page": ClearFirstPage,
    "read-modify-write": ReadModifyWrite,
    "shared-cache-memory": SharedCacheMemory,
    "write-behind": WriteBehind,
    "commit-per-item": CommitPerItem,
    "check-then-create-schema": CheckThenCreateSchema,
    "limit-after-loading": LimitAfterLoading,
    "zero-limit-ignored": ZeroLimitIgnored,
    "limit-keeps-oldest": LimitKeepsOldest,
    "limit-newest-first": LimitNewestFirst,
    "default-page-size": DefaultPageSize,
    "pop-by-value": PopByValue,
    "select-then-delete": SelectThenDelete,
}[os.environ.get("AGENTCONFORM_VARIANT", "")]


def create_store(location: str, session_id: str) -> SqliteSession:
    return session_class(location, session_id)


def close_store(store: SqliteSession) -> None:
    store.close()
