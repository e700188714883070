from langgraph_checkpoint_lmdb import AsyncLMDBSaver

import langgraph_lmdb


async def create_store(location: str) -> AsyncLMDBSaver:
    return AsyncLMDBSaver(langgraph_lmdb.create_store(location).env)


def close_store(store: AsyncLMDBSaver) -> None:
    store.executor.shutdown()
