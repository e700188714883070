from contextlib import AbstractContextManager

from langgraph.checkpoint.sqlite import SqliteSaver


def create_store(location: str) -> AbstractContextManager[SqliteSaver]:
    return SqliteSaver.from_conn_string(f"{location}/db")
