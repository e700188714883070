import os

from langgraph_checkpoint_plainredis import AsyncRedisSaver

from databases import delete_redis_keys, get_database_name

drop_store = delete_redis_keys


async def create_store(location: str) -> AsyncRedisSaver:
    return AsyncRedisSaver(url=os.environ["REDIS_URL"], prefix=get_database_name(location))


async def close_store(store: AsyncRedisSaver) -> None:
    await store.aclose()
