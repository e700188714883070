from agents import SQLiteSession

traits = ["volatile"]


def create_store(location: str, session_id: str) -> SQLiteSession:
    return SQLiteSession(session_id)


def close_store(store: SQLiteSession) -> None:
    store.close()
