import os

from agents.extensions.memory import MongoDBSession

from databases import drop_mongodb_database, get_database_name

drop_store = drop_mongodb_database


def create_store(location: str, session_id: str) -> MongoDBSession:
    return MongoDBSession.from_uri(session_id, uri=os.environ["MONGODB_URL"], database=get_database_name(location))


async def close_store(store: MongoDBSession) -> None:
    await store.close()
