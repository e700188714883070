from agents.extensions.memory import AdvancedSQLiteSession


def create_store(location: str, session_id: str) -> AdvancedSQLiteSession:
    return AdvancedSQLiteSession(session_id=session_id, db_path=f"{location}/db", create_tables=True)


def close_store(store: AdvancedSQLiteSession) -> None:
    store.close()
