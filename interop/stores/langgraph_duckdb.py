from collections.abc import Iterator
from contextlib import contextmanager

from langgraph.checkpoint.duckdb import DuckDBSaver

traits = ["exclusive"]


@contextmanager
def create_store(location: str) -> Iterator[DuckDBSaver]:
    with DuckDBSaver.from_conn_string(f"{location}/checkpoints.db") as saver:
        saver.setup()
        yield saver
