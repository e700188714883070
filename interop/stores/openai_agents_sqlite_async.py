from agents.extensions.memory import AsyncSQLiteSession


def create_store(location: str, session_id: str) -> AsyncSQLiteSession:
    return AsyncSQLiteSession(session_id, f"{location}/db")


async def close_store(store: AsyncSQLiteSession) -> None:
    await store.close()
