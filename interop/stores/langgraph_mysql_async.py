from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.mysql.aio import AIOMySQLSaver

from databases import create_mysql_database, drop_mysql_database

drop_store = drop_mysql_database


@asynccontextmanager
async def create_store(location: str) -> AsyncIterator[AIOMySQLSaver]:
    async with AIOMySQLSaver.from_conn_string(create_mysql_database(location)) as saver:
        await saver.setup()
        yield saver
