from collections.abc import Iterator
from contextlib import closing, contextmanager

from agents import SQLiteSession
from agents.extensions.memory import EncryptedSession


@contextmanager
def create_store(location: str, session_id: str) -> Iterator[EncryptedSession]:
    with closing(SQLiteSession(session_id, f"{location}/db")) as underlying_session:
        yield EncryptedSession(session_id, underlying_session, encryption_key="test key")
