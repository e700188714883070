# The README imports it from the package, whose __init__.py is empty.
from langgraph_checkpoint_postgres_pg8000.pg8000_saver import Pg8000Saver
from sqlalchemy import create_engine

from databases import create_postgres_database, drop_postgres_database

drop_store = drop_postgres_database


def create_store(location: str) -> Pg8000Saver:
    return Pg8000Saver(create_engine(create_postgres_database(location, "postgresql+pg8000")))


def close_store(store: Pg8000Saver) -> None:
    store.engine.dispose()
