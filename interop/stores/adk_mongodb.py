import os

from google.adk.integrations.mongodb import MongoDbSessionService

from databases import drop_mongodb_database, get_database_name

drop_store = drop_mongodb_database


def create_store(location: str) -> MongoDbSessionService:
    return MongoDbSessionService(connection_string=os.environ["MONGODB_URL"], database_name=get_database_name(location))


async def close_store(store: MongoDbSessionService) -> None:
    await store.close()
