import threading
import weakref

import lmdb
from langgraph_checkpoint_lmdb import LMDBSaver

# LMDB forbids opening one environment twice in a process, so the clients of a location share it.
environments: weakref.WeakValueDictionary[str, lmdb.Environment] = weakref.WeakValueDictionary()
environments_lock = threading.Lock()


def create_store(location: str) -> LMDBSaver:
    with environments_lock:
        environment = environments.get(location)
        if environment is None:
            environment = environments[location] = lmdb.open(location, max_dbs=10, map_size=1 << 30)
        return LMDBSaver(environment)
