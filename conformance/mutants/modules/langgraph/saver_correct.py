"""A correct LangGraph checkpointer on SQLite."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)

from saver_database import Database, Row

type Command = tuple[str, Row]
"""The name of a statement, and its parameters."""

type Writes = Sequence[tuple[str, Any]]

NO_LIMIT = -1


def build_config(row: Row, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": row["thread_id"], "checkpoint_ns": row["checkpoint_ns"], "checkpoint_id": checkpoint_id}}


def is_equal(actual: object, expected: object) -> bool:
    """Compare as JSON does, where True is not 1."""
    return actual == expected and isinstance(actual, bool) == isinstance(expected, bool)


class Saver(BaseCheckpointSaver[Any]):
    """Stores each checkpoint whole in one row, and each pending write in another."""

    traits: Sequence[str] = ()

    def __init__(self, location: str, statements: Mapping[str, str]) -> None:
        super().__init__()
        self.location = location
        self.database = Database(self.get_path(), statements)
        self.create_schema()

    def get_path(self) -> str:
        return f"{self.location}/checkpoints.db"

    def create_schema(self) -> None:
        with self.database.begin("IMMEDIATE"):
            self.database.connection.executescript(self.database.statements["create_schema"])

    def close(self) -> None:
        self.database.close()

    def commit(self, commands: Sequence[Command]) -> None:
        with self.database.begin("IMMEDIATE"):
            for name, parameters in commands:
                self.database.execute(name, parameters)

    def select(self, sql: str, parameters: Row) -> Sequence[Row]:
        """Return the checkpoint rows of a query, each with its related rows, from one snapshot."""
        with self.database.begin("DEFERRED"):
            return [self.attach_related_rows(row) for row in self.database.execute_sql(sql, parameters)]

    def attach_related_rows(self, row: Row) -> Row:
        return row | {"writes": self.database.execute("select_writes", row)}

    def encode_value(self, value: Any) -> Row:
        value_type, data = self.serde.dumps_typed(value)
        return {"type": value_type, "value": data}

    def decode_value(self, row: Row) -> Any:
        return self.serde.loads_typed((row["type"], row["value"]))

    def decode_tuple(self, row: Row) -> CheckpointTuple:
        return CheckpointTuple(
            config=build_config(row, row["checkpoint_id"]),
            checkpoint=self.decode_value(row),
            metadata=self.decode_value({"type": row["metadata_type"], "value": row["metadata"]}),
            parent_config=build_config(row, row["parent_id"]) if row["parent_id"] else None,
            pending_writes=[(write["task_id"], write["channel"], self.decode_value(write)) for write in row["writes"]],
        )

    def parse_address(self, config: RunnableConfig) -> Row:
        configurable = config["configurable"]
        return {
            "thread_id": str(configurable["thread_id"]),
            "checkpoint_ns": configurable.get("checkpoint_ns", ""),
            "checkpoint_id": configurable.get("checkpoint_id"),
        }

    def parse_conditions(self, config: RunnableConfig | None, before: RunnableConfig | None) -> Row:
        """Return the parameter of each match_ condition that a list call sets."""
        configurable = (config or {}).get("configurable", {})
        conditions = {key: configurable.get(key) for key in ("thread_id", "checkpoint_ns", "checkpoint_id")}
        conditions["before_id"] = (before or {}).get("configurable", {}).get("checkpoint_id")
        return {key: str(value) for key, value in conditions.items() if value is not None}

    def matches_filter(self, metadata: Mapping[str, Any], metadata_filter: Mapping[str, Any]) -> bool:
        return all(key in metadata and is_equal(metadata[key], expected) for key, expected in metadata_filter.items())

    def get_row_limit(self, limit: int | None, *, is_filtered: bool) -> int:
        return NO_LIMIT if limit is None or is_filtered else limit

    def get_write_index(self, channel: str, position: int) -> int:
        return WRITES_IDX_MAP.get(channel, position)

    def build_put_commands(self, row: Row, checkpoint: Checkpoint, new_versions: ChannelVersions) -> Sequence[Command]:
        return [("insert_checkpoint", row | self.encode_value(checkpoint))]

    def build_write_commands(self, rows: Sequence[Row]) -> Sequence[Command]:
        name = "replace_write" if all(row["channel"] in WRITES_IDX_MAP for row in rows) else "insert_write"
        return [(name, row) for row in rows]

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        address = self.parse_address(config)
        rows = self.select(self.database.statements["select_checkpoint" if address["checkpoint_id"] else "select_latest"], address)
        return self.decode_tuple(rows[0]) if rows else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        statements, conditions = self.database.statements, self.parse_conditions(config, before)
        where = " AND ".join(statements[f"match_{key}"] for key in conditions) or "TRUE"
        row_limit = self.get_row_limit(limit, is_filtered=bool(filter))
        rows = self.select(statements["list_checkpoints"].replace("{conditions}", where), conditions | {"row_limit": row_limit})
        yield from islice((item for item in map(self.decode_tuple, rows) if self.matches_filter(item.metadata, filter or {})), limit)

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> RunnableConfig:
        address = self.parse_address(config)
        encoded = self.encode_value(get_checkpoint_metadata(config, metadata))
        row = address | {
            "checkpoint_id": checkpoint["id"],
            "parent_id": address["checkpoint_id"],
            "metadata_type": encoded["type"],
            "metadata": encoded["value"],
        }
        self.commit(self.build_put_commands(row, checkpoint, new_versions))
        return build_config(address, checkpoint["id"])

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        task = self.parse_address(config) | {"task_id": task_id, "task_path": task_path}
        if not task["checkpoint_id"]:
            raise ValueError("config['configurable'] has no checkpoint_id")
        rows = [
            task | {"idx": self.get_write_index(channel, position), "channel": channel} | self.encode_value(value)
            for position, (channel, value) in enumerate(writes)
        ]
        self.commit(self.build_write_commands(rows))

    def delete_thread(self, thread_id: str) -> None:
        self.commit([(name, {"thread_id": str(thread_id)}) for name in ("delete_writes", "delete_blobs", "delete_checkpoints")])

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for item in await asyncio.to_thread(lambda: tuple(self.list(config, **options))):
            yield item

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)
