from collections.abc import Iterator
from contextlib import contextmanager

from langgraph.checkpoint.postgres import PostgresSaver

from databases import create_postgres_database, drop_postgres_database

drop_store = drop_postgres_database


@contextmanager
def create_store(location: str) -> Iterator[PostgresSaver]:
    with PostgresSaver.from_conn_string(create_postgres_database(location)) as saver:
        saver.setup()
        yield saver
