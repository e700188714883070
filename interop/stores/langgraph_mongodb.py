import os
from contextlib import AbstractContextManager

from langgraph.checkpoint.mongodb import MongoDBSaver

from databases import drop_mongodb_database, get_database_name

drop_store = drop_mongodb_database


def create_store(location: str) -> AbstractContextManager[MongoDBSaver]:
    return MongoDBSaver.from_conn_string(os.environ["MONGODB_URL"], get_database_name(location))
