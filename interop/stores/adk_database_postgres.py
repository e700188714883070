from google.adk.sessions import DatabaseSessionService

from databases import create_postgres_database, drop_postgres_database

drop_store = drop_postgres_database


def create_store(location: str) -> DatabaseSessionService:
    return DatabaseSessionService(create_postgres_database(location, "postgresql+asyncpg"))
