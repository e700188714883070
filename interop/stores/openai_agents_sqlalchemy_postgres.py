from agents.extensions.memory import SQLAlchemySession

from databases import create_postgres_database, drop_postgres_database

drop_store = drop_postgres_database


def create_store(location: str, session_id: str) -> SQLAlchemySession:
    url = create_postgres_database(location, "postgresql+asyncpg")
    return SQLAlchemySession.from_url(session_id, url=url, create_tables=True)


async def close_store(store: SQLAlchemySession) -> None:
    await store.engine.dispose()
