from agents.extensions.memory import SQLAlchemySession


def create_store(location: str, session_id: str) -> SQLAlchemySession:
    return SQLAlchemySession.from_url(session_id, url=f"sqlite+aiosqlite:///{location}/db", create_tables=True)


async def close_store(store: SQLAlchemySession) -> None:
    await store.engine.dispose()
