# Other processes are copies of this script that evaluate the expressions sent to them.

import ast
import asyncio
import contextlib
import inspect
import itertools
import multiprocessing
import multiprocessing.connection
import os
import random
import threading
import time
import traceback
from typing import Any

processes: dict[int, "Process"] = {}
reference_sizes: list[int] = []


def schedule_start() -> float:
    """Return a time by which every process will have received its request."""
    return time.time() + 0.005


def wait_until(start_time: float) -> None:
    """Spin until a random instant just after start_time, which is more precise than a sleep."""
    start_time += 0.002 * random.random() ** 4
    while time.time() < start_time:
        pass


async def evaluate_requests(connection: multiprocessing.connection.Connection) -> None:
    async def evaluate(request_id: int, expression: str, name: str, start_time: float) -> None:
        try:
            code = compile(expression, "<case>", "eval", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            wait_until(start_time)
            result = eval(code, globals())
            globals()[name] = result = await result if inspect.iscoroutine(result) else result
            connection.send((request_id, result if name == "result" else None, None))
        except Exception:
            connection.send((request_id, None, traceback.format_exc()))

    tasks = []
    with contextlib.suppress(EOFError, OSError):
        while True:
            tasks.append(asyncio.create_task(evaluate(*await asyncio.to_thread(connection.recv))))
    os._exit(0)


def serve(connection: multiprocessing.connection.Connection) -> None:
    asyncio.run(evaluate_requests(connection))


class Process:
    def __init__(self) -> None:
        self.connection, other_end = multiprocessing.Pipe()
        self.child = multiprocessing.get_context("spawn").Process(target=serve, args=(other_end,))
        self.child.start()
        other_end.close()
        self.request_ids = itertools.count()
        self.responses: dict[int, asyncio.Future[tuple[Any, str | None]]] = {}
        self.last_duration = 0.0
        threading.Thread(target=self.read_responses, args=(asyncio.get_running_loop(),), daemon=True).start()

    def read_responses(self, loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                request_id, result, error = self.connection.recv()
                loop.call_soon_threadsafe(self.responses.pop(request_id).set_result, (result, error))
        self.connection.close()
        for response in list(self.responses.values()):
            loop.call_soon_threadsafe(response.set_result, (None, "the process exited"))

    async def run(self, expression: str, name: str = "_", start_time: float = 0) -> Any:
        """Evaluate expression at start_time, and assign the variable name. Only the value of "result" is returned."""
        request_id, sent_time = next(self.request_ids), time.time()
        response = self.responses[request_id] = asyncio.get_running_loop().create_future()
        self.connection.send((request_id, expression, name, start_time))
        result, error = await response
        self.last_duration = time.time() - sent_time
        if error:
            raise RuntimeError(error)
        return result

    def kill(self) -> None:
        self.child.kill()
        self.child.join()

    async def kill_during(self, expression: str, recorded_delay: float) -> None:
        """Kill the process at a random instant of a call, which takes about as long as the previous one."""
        delay = random.random() * random.choice([self.last_duration, 2 * recorded_delay])
        timer = threading.Timer(delay, self.child.kill)
        timer.start()
        with contextlib.suppress(RuntimeError, OSError):
            await self.run(expression)
        timer.join()
        self.kill()
        await asyncio.sleep(0.1)  # a server may still apply a request that the process sent


async def start_process(number: int, location: str) -> Process:
    if number not in processes or not processes[number].child.is_alive():
        processes[number] = Process()
    await processes[number].run(repr(location), "location")
    return processes[number]


def is_whole_or_absent(round_number: int, size: int) -> bool:
    """Compare the size of the data with that in round 1, which omits the killed call, and round 2, which completes it."""
    if round_number <= 2:
        reference_sizes.append(size)
    return len(reference_sizes) < 2 or size in reference_sizes


async def close_other_stores() -> None:
    for process in processes.values():
        with contextlib.suppress(RuntimeError, OSError):
            await process.run("await close_all()")
