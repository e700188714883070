from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.duckdb.aio import AsyncDuckDBSaver

traits = ["exclusive"]


@asynccontextmanager
async def create_store(location: str) -> AsyncIterator[AsyncDuckDBSaver]:
    async with AsyncDuckDBSaver.from_conn_string(f"{location}/checkpoints.db") as saver:
        await saver.setup()
        yield saver
