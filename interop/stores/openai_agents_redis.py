import os

from agents.extensions.memory import RedisSession

from databases import delete_redis_keys, get_database_name

drop_store = delete_redis_keys


def create_store(location: str, session_id: str) -> RedisSession:
    return RedisSession.from_url(session_id, url=os.environ["REDIS_URL"], key_prefix=get_database_name(location))


async def close_store(store: RedisSession) -> None:
    await store.close()
