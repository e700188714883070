from collections.abc import Iterator
from contextlib import contextmanager

from langgraph.checkpoint.mysql.pymysql import PyMySQLSaver

from databases import create_mysql_database, drop_mysql_database

drop_store = drop_mysql_database


@contextmanager
def create_store(location: str) -> Iterator[PyMySQLSaver]:
    with PyMySQLSaver.from_conn_string(create_mysql_database(location)) as saver:
        saver.setup()
        yield saver
