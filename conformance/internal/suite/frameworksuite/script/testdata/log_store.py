"""A log with one line for each batch. The variable BUG selects a fault."""

import json
import os
import time
from pathlib import Path

BUG = os.environ["BUG"]


class Log:
    def __init__(self, path):
        self.path = path

    def read(self):
        items = [item for line in self.path.read_text().splitlines() for item in json.loads(line)]
        return [int(item) if item is True and BUG == "changes-values" else item for item in items]

    def add(self, items):
        if BUG == "raises":
            raise OSError("no disk")
        if BUG == "loses-updates":
            earlier = self.read()
            time.sleep(0.001)
            self.path.write_text(json.dumps(earlier + items) + "\n")
            return
        for batch in [[item] for item in items] if BUG == "splits-batches" else [items]:
            with self.path.open("a") as file:
                file.write(json.dumps(batch) + "\n")
            time.sleep(0.002)


def create_store(location):
    if BUG == "cannot-open":
        raise OSError("no server")
    path = Path(location, "log")
    path.touch()
    return Log(path)
