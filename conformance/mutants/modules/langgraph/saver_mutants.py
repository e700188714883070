"""Savers with one bug each. variants.json describes them; sql_edits.json has the bugs that are only SQL."""

import json
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple, DeltaChannelHistory

from saver_correct import NO_LIMIT, Command, Saver, Writes, is_equal
from saver_database import Row
from saver_variants import BlobSaver

ROUND_TRIP_SECONDS = 0.002
"""The latency of a database server, between the steps of a call that is not atomic."""


class DropsRootCheckpoints(Saver):
    def build_put_commands(self, row: Row, checkpoint: Checkpoint, new_versions: ChannelVersions) -> Sequence[Command]:
        return super().build_put_commands(row, checkpoint, new_versions) if row["checkpoint_ns"] else []


class DropsParentlessCheckpoints(Saver):
    def build_put_commands(self, row: Row, checkpoint: Checkpoint, new_versions: ChannelVersions) -> Sequence[Command]:
        return super().build_put_commands(row, checkpoint, new_versions) if row["parent_id"] else []


class UnknownIdReturnsLatest(Saver):
    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return super().get_tuple(config) or super().get_tuple({"configurable": config["configurable"] | {"checkpoint_id": None}})


class CachesReads(Saver):
    def __init__(self, location: str, statements: Mapping[str, str]) -> None:
        super().__init__(location, statements)
        self.cache: dict[str, Sequence[Row]] = {}

    def select(self, sql: str, parameters: Row) -> Sequence[Row]:
        key = repr((sql, parameters))
        with self.database.lock:
            if key not in self.cache:
                self.cache[key] = super().select(sql, parameters)
            return self.cache[key]

    def commit(self, commands: Sequence[Command]) -> None:
        with self.database.lock:
            self.cache.clear()
            super().commit(commands)


class DropsUnchangedChannels(Saver):
    def build_put_commands(self, row: Row, checkpoint: Checkpoint, new_versions: ChannelVersions) -> Sequence[Command]:
        values = {channel: value for channel, value in checkpoint["channel_values"].items() if channel in new_versions}
        return super().build_put_commands(row, {**checkpoint, "channel_values": values}, new_versions)


class ForksShareVersions(BlobSaver):
    def get_next_version(self, current: Any, channel: None) -> Any:
        return (current or 0) + 1


class HistoryInIdOrder(Saver):
    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, DeltaChannelHistory]:
        target = self.get_tuple(config)
        scope: RunnableConfig = {"configurable": self.parse_address(config) | {"checkpoint_id": None}}
        ancestors = list(self.list(scope, before=target.config)) if target else []
        histories: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
        for channel, history in histories.items():
            for ancestor in ancestors:
                history["writes"][:0] = [write for write in ancestor.pending_writes or [] if write[1] == channel]
                if channel in ancestor.checkpoint["channel_values"]:
                    history["seed"] = ancestor.checkpoint["channel_values"][channel]
                    break
        return histories


class BytesAsText(Saver):
    def decode_value(self, row: Row) -> Any:
        value = super().decode_value(row)
        return value.decode(errors="replace").encode() if isinstance(value, bytes) else value


class DropsFalsyValues(Saver):
    def build_put_commands(self, row: Row, checkpoint: Checkpoint, new_versions: ChannelVersions) -> Sequence[Command]:
        values = {channel: value for channel, value in checkpoint["channel_values"].items() if value}
        return super().build_put_commands(row, {**checkpoint, "channel_values": values}, new_versions)


class DropsCustomMetadata(Saver):
    def decode_tuple(self, row: Row) -> CheckpointTuple:
        item = super().decode_tuple(row)
        metadata = {key: value for key, value in item.metadata.items() if key in {"source", "step", "parents"}}
        return item._replace(metadata=cast(CheckpointMetadata, metadata))


class JsonSerializer:
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return "json", json.dumps(obj, default=str).encode()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return json.loads(data[1])


class BypassesSerializer(Saver):
    def encode_value(self, value: Any) -> Row:
        value_type, data = JsonSerializer().dumps_typed(value)
        return {"type": value_type, "value": data}


class LossySerializer(Saver):
    serde = JsonSerializer()


class RewritesAllWrites(Saver):
    def build_write_commands(self, rows: Sequence[Row]) -> Sequence[Command]:
        if not rows:
            return []
        stored = self.database.execute("select_writes", rows[0])
        time.sleep(ROUND_TRIP_SECONDS)
        return [("clear_writes", rows[0]), *(("insert_write", row) for row in stored), *super().build_write_commands(rows)]


class IgnoresBusyErrors(Saver):
    def commit(self, commands: Sequence[Command]) -> None:
        self.database.execute_sql("PRAGMA busy_timeout = 0", {})
        with suppress(sqlite3.OperationalError), self.database.begin("IMMEDIATE"):
            for name, parameters in commands:
                self.database.execute(name, parameters)
            time.sleep(ROUND_TRIP_SECONDS)


class CloseDeletesWrites(Saver):
    def close(self) -> None:
        self.database.execute_sql("DELETE FROM writes", {})
        super().close()


class BuffersCommits(Saver):
    """Flushes the process's buffer before a read, on close, and when it is full."""

    BUFFER_SIZE = 16
    buffers: ClassVar[defaultdict[str, list[Command]]] = defaultdict(list)
    buffer_lock = threading.RLock()

    def flush(self) -> None:
        with self.buffer_lock:
            super().commit(self.buffers.pop(self.location, []))

    def commit(self, commands: Sequence[Command]) -> None:
        with self.buffer_lock:
            self.buffers[self.location] += commands
            if len(self.buffers[self.location]) >= self.BUFFER_SIZE:
                self.flush()

    def select(self, sql: str, parameters: Row) -> Sequence[Row]:
        self.flush()
        return super().select(sql, parameters)

    def close(self) -> None:
        self.flush()
        super().close()


class CommitsEachStatement(Saver):
    def commit(self, commands: Sequence[Command]) -> None:
        for command in commands:
            super().commit([command])
            time.sleep(ROUND_TRIP_SECONDS)


class ChecksThenCreatesSchema(Saver):
    def create_schema(self) -> None:
        if not self.database.execute_sql("SELECT 1 FROM sqlite_schema", {}):
            time.sleep(ROUND_TRIP_SECONDS)
            super().create_schema()


class LatestLoadsHistory(Saver):
    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        address = self.parse_address(config)
        if address["checkpoint_id"]:
            return super().get_tuple(config)
        history = list(self.list({"configurable": address}))
        return history[0] if history else None


class DeleteRejectsUnknownThread(Saver):
    def delete_thread(self, thread_id: str) -> None:
        changes = self.database.connection.total_changes
        super().delete_thread(thread_id)
        if self.database.connection.total_changes == changes:
            raise KeyError(f"thread {thread_id!r} does not exist")


class LimitBeforeFilter(Saver):
    def get_row_limit(self, limit: int | None, *, is_filtered: bool) -> int:
        return super().get_row_limit(limit, is_filtered=False)


class ListReturnsFirstPage(Saver):
    PAGE_SIZE = 100

    def get_row_limit(self, limit: int | None, *, is_filtered: bool) -> int:
        row_limit = super().get_row_limit(limit, is_filtered=is_filtered)
        return self.PAGE_SIZE if row_limit == NO_LIMIT else row_limit


class FilterMatchesAnyKey(Saver):
    def matches_filter(self, metadata: Mapping[str, Any], metadata_filter: Mapping[str, Any]) -> bool:
        return not metadata_filter or any(is_equal(metadata.get(key), expected) for key, expected in metadata_filter.items())


class FilterComparesStrings(Saver):
    def matches_filter(self, metadata: Mapping[str, Any], metadata_filter: Mapping[str, Any]) -> bool:
        return all(key in metadata and str(metadata[key]) == str(expected) for key, expected in metadata_filter.items())


class FilterSkipsFalsyValues(Saver):
    def matches_filter(self, metadata: Mapping[str, Any], metadata_filter: Mapping[str, Any]) -> bool:
        return super().matches_filter(metadata, {key: expected for key, expected in metadata_filter.items() if expected})


class ListIgnoresRootNamespace(Saver):
    def parse_conditions(self, config: RunnableConfig | None, before: RunnableConfig | None) -> Row:
        return {key: value for key, value in super().parse_conditions(config, before).items() if value}


class ListDefaultsToRootNamespace(Saver):
    def parse_conditions(self, config: RunnableConfig | None, before: RunnableConfig | None) -> Row:
        return {"checkpoint_ns": ""} | super().parse_conditions(config, before)


class ListOmitsWrites(Saver):
    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return (item._replace(pending_writes=[]) for item in super().list(config, **options))


class DropsPendingWrites(Saver):
    def build_write_commands(self, rows: Sequence[Row]) -> Sequence[Command]:
        return []


class SpecialWritesByPosition(Saver):
    def get_write_index(self, channel: str, position: int) -> int:
        return position


class DropsEarlyWrites(Saver):
    def build_write_commands(self, rows: Sequence[Row]) -> Sequence[Command]:
        return super().build_write_commands(rows) if rows and self.database.execute("select_checkpoint", rows[0]) else []


class AsyncDropsTaskPath(Saver):
    async def aput_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        await super().aput_writes(config, writes, task_id)


class DropsSpecialWrites(Saver):
    def build_write_commands(self, rows: Sequence[Row]) -> Sequence[Command]:
        return super().build_write_commands([row for row in rows if row["idx"] >= 0])


class DropsVersionsSeen(Saver):
    def build_put_commands(self, row: Row, checkpoint: Checkpoint, new_versions: ChannelVersions) -> Sequence[Command]:
        return super().build_put_commands(row, {**checkpoint, "versions_seen": {}}, new_versions)


class PutDeletesParentWrites(Saver):
    def build_put_commands(self, row: Row, checkpoint: Checkpoint, new_versions: ChannelVersions) -> Sequence[Command]:
        return [*super().build_put_commands(row, checkpoint, new_versions), ("clear_writes", row | {"checkpoint_id": row["parent_id"]})]


MUTANTS: dict[str, type[Saver]] = {
    "drops-root-checkpoints": DropsRootCheckpoints,
    "drops-parentless-checkpoints": DropsParentlessCheckpoints,
    "unknown-id-returns-latest": UnknownIdReturnsLatest,
    "caches-reads": CachesReads,
    "drops-unchanged-channels": DropsUnchangedChannels,
    "forks-share-versions": ForksShareVersions,
    "history-in-id-order": HistoryInIdOrder,
    "bytes-as-text": BytesAsText,
    "drops-falsy-values": DropsFalsyValues,
    "drops-custom-metadata": DropsCustomMetadata,
    "bypasses-serializer": BypassesSerializer,
    "lossy-serializer": LossySerializer,
    "rewrites-all-writes": RewritesAllWrites,
    "ignores-busy-errors": IgnoresBusyErrors,
    "close-deletes-writes": CloseDeletesWrites,
    "buffers-commits": BuffersCommits,
    "commits-each-statement": CommitsEachStatement,
    "checks-then-creates-schema": ChecksThenCreatesSchema,
    "latest-loads-history": LatestLoadsHistory,
    "delete-rejects-unknown-thread": DeleteRejectsUnknownThread,
    "limit-before-filter": LimitBeforeFilter,
    "list-returns-first-page": ListReturnsFirstPage,
    "filter-matches-any-key": FilterMatchesAnyKey,
    "filter-compares-strings": FilterComparesStrings,
    "filter-skips-falsy-values": FilterSkipsFalsyValues,
    "list-ignores-root-namespace": ListIgnoresRootNamespace,
    "list-defaults-to-root-namespace": ListDefaultsToRootNamespace,
    "list-omits-writes": ListOmitsWrites,
    "drops-pending-writes": DropsPendingWrites,
    "special-writes-by-position": SpecialWritesByPosition,
    "drops-early-writes": DropsEarlyWrites,
    "async-drops-task-path": AsyncDropsTaskPath,
    "drops-special-writes": DropsSpecialWrites,
    "drops-versions-seen": DropsVersionsSeen,
    "put-deletes-parent-writes": PutDeletesParentWrites,
}
