"""Conforming savers, which differ from Saver only where the official ones differ from each other."""

import random
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple

from saver_correct import Command, Saver, Writes, is_equal
from saver_database import Row

EMPTY_BLOB = {"type": "empty", "value": None}


class BlobSaver(Saver):
    """Stores a channel's value once for each version. A random suffix keeps the versions of forks distinct."""

    def get_next_version(self, current: Any, channel: None) -> Any:
        return f"{int(str(current or 0).partition('.')[0]) + 1:032}.{random.getrandbits(64):020}"

    def build_put_commands(self, row: Row, checkpoint: Checkpoint, new_versions: ChannelVersions) -> Sequence[Command]:
        values = checkpoint["channel_values"]
        blobs = [
            row | {"channel": channel, "version": str(version)} | (self.encode_value(values[channel]) if channel in values else EMPTY_BLOB)
            for channel, version in new_versions.items()
        ]
        return [
            *(("insert_blob", blob) for blob in blobs),
            *super().build_put_commands(row, {**checkpoint, "channel_values": {}}, new_versions),
        ]

    def attach_related_rows(self, row: Row) -> Row:
        blobs = [
            blob
            for channel, version in self.decode_value(row)["channel_versions"].items()
            for blob in self.database.execute("select_blob", row | {"channel": channel, "version": str(version)})
        ]
        return super().attach_related_rows(row) | {"blobs": blobs}

    def decode_tuple(self, row: Row) -> CheckpointTuple:
        item = super().decode_tuple(row)
        item.checkpoint["channel_values"] = {
            blob["channel"]: self.decode_value(blob) for blob in row["blobs"] if blob["type"] != EMPTY_BLOB["type"]
        }
        return item


def contains_value(actual: object, expected: object) -> bool:
    """PostgreSQL's @> operator."""
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        return all(key in actual and contains_value(actual[key], value) for key, value in expected.items())
    if isinstance(actual, list) and isinstance(expected, list):
        return all(any(contains_value(item, value) for item in actual) for value in expected)
    return is_equal(actual, expected)


class LikePostgres(BlobSaver):
    def matches_filter(self, metadata: Mapping[str, Any], metadata_filter: Mapping[str, Any]) -> bool:
        return contains_value(metadata, metadata_filter)


class LikeMemory(Saver):
    traits = ("volatile",)

    def get_path(self) -> str:
        return ":memory:"

    def matches_filter(self, metadata: Mapping[str, Any], metadata_filter: Mapping[str, Any]) -> bool:
        return all(is_equal(metadata.get(key), expected) for key, expected in metadata_filter.items())

    def build_write_commands(self, rows: Sequence[Row]) -> Sequence[Command]:
        return [("replace_write" if row["idx"] < 0 else "insert_write", row) for row in rows]


def resolve_path(value: object, path: str) -> object:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


class LikeSqlite(Saver):
    aget_tuple = BaseCheckpointSaver.aget_tuple
    alist = BaseCheckpointSaver.alist  # type: ignore[assignment]
    aput = BaseCheckpointSaver.aput
    aput_writes = BaseCheckpointSaver.aput_writes
    adelete_thread = BaseCheckpointSaver.adelete_thread

    def matches_filter(self, metadata: Mapping[str, Any], metadata_filter: Mapping[str, Any]) -> bool:
        return all(is_equal(resolve_path(metadata, path), expected) for path, expected in metadata_filter.items())

    def list(self, config: RunnableConfig | None, *, limit: int | None = None, **options: Any) -> Iterator[CheckpointTuple]:
        return super().list(config, limit=limit or None, **options)


class Exclusive(Saver):
    traits = ("exclusive",)


class AsyncOnlySaver(BaseCheckpointSaver[Any]):
    """Exposes only the async methods of a saver."""

    def __init__(self, saver: Saver) -> None:
        super().__init__()
        self.saver = saver

    def close(self) -> None:
        self.saver.close()

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self.saver.aget_tuple(config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        async for item in self.saver.alist(config, **options):
            yield item

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> RunnableConfig:
        return await self.saver.aput(config, checkpoint, metadata, new_versions)

    async def aput_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        await self.saver.aput_writes(config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await self.saver.adelete_thread(thread_id)


VARIANTS: dict[str, type[Saver]] = {
    "correct": Saver,
    "like-postgres": LikePostgres,
    "like-memory": LikeMemory,
    "like-sqlite": LikeSqlite,
    "exclusive": Exclusive,
}
