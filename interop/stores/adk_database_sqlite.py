from google.adk.sessions import DatabaseSessionService


def create_store(location: str) -> DatabaseSessionService:
    return DatabaseSessionService(f"sqlite+aiosqlite:///{location}/db")
