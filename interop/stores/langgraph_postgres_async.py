from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from databases import create_postgres_database, drop_postgres_database

drop_store = drop_postgres_database


@asynccontextmanager
async def create_store(location: str) -> AsyncIterator[AsyncPostgresSaver]:
    async with AsyncPostgresSaver.from_conn_string(create_postgres_database(location)) as saver:
        await saver.setup()
        yield saver
