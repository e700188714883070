from langgraph_checkpoint_objectstorage import ObjectStorageSaver


def create_store(location: str) -> ObjectStorageSaver:
    return ObjectStorageSaver.from_conn_string(f"file://{location}/checkpoints")
