from google.adk.sessions.sqlite_session_service import SqliteSessionService


def create_store(location: str) -> SqliteSessionService:
    return SqliteSessionService(f"{location}/db")


async def close_store(store: SqliteSessionService) -> None:
    await store.close()
