import os

from langgraph_checkpoint_plainredis import RedisSaver

from databases import delete_redis_keys, get_database_name

drop_store = delete_redis_keys


def create_store(location: str) -> RedisSaver:
    return RedisSaver(url=os.environ["REDIS_URL"], prefix=get_database_name(location))


def close_store(store: RedisSaver) -> None:
    store.close()
