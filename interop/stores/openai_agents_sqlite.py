from agents import SQLiteSession


def create_store(location: str, session_id: str) -> SQLiteSession:
    return SQLiteSession(session_id, f"{location}/db")


def close_store(store: SQLiteSession) -> None:
    store.close()
