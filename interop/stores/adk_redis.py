import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from google.adk.integrations.redis import RedisSessionService, RedisSessionServiceConfig
from redis.asyncio import Redis

from databases import delete_redis_keys, get_database_name

drop_store = delete_redis_keys


@asynccontextmanager
async def create_store(location: str) -> AsyncIterator[RedisSessionService]:
    async with Redis.from_url(os.environ["REDIS_URL"], decode_responses=True) as client:
        yield RedisSessionService(RedisSessionServiceConfig(key_prefix=f"{get_database_name(location)}:"), client)
