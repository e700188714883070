"""Loads the module named by argv[1], and serves calls to its stores. argv[2] is the call timeout in seconds.

Requests are JSON-RPC lines on descriptor 3 and responses on descriptor 4, so the module may use
standard output. Requests run concurrently, and synchronous code runs off the event loop.
"""

import asyncio
import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import inspect
import io
import itertools
import json
import os
import sys
import threading
import traceback
from collections.abc import AsyncIterable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

from wire_values import decode, encode

MAX_LINE_BYTES = 128 << 20
MAX_THREADS = 32
LIBRARY_DIRECTORY = Path(threading.__file__).parent
# Frames of the shim, of its threads and of the import system tell a user nothing.
HIDDEN_PATHS = (
    str(Path(__file__).parent),
    str(LIBRARY_DIRECTORY / "concurrent"),
    str(LIBRARY_DIRECTORY / "asyncio"),
    threading.__file__,
    "<frozen importlib",
)


@dataclasses.dataclass
class Client:
    """A store, with the results that later calls refer to by name."""

    store: Any
    exit_stack: contextlib.AsyncExitStack
    variables: dict[str, Any] = dataclasses.field(default_factory=dict)

    def resolve(self, tag: str, payload: Any) -> Any:
        match tag:
            case "store":
                return self.store
            case "variable":
                return self.variables[payload]
            case "module" | "helpers":
                return importlib.import_module(payload)
            case "construct":
                module, name, args, keywords = payload
                return getattr(importlib.import_module(module), name)(*args, **keywords)
        raise ValueError(f"unknown tag {tag!r}")


async def invoke(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> tuple[Any, str]:
    """Call function, and return its result and calling style. An iterator is read into a list."""

    def call() -> tuple[Any, str]:
        result = function(*args, **keywords)
        return (list(result), "iterate") if isinstance(result, Iterator) else (result, "call")

    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    result, style = call() if is_async else await asyncio.to_thread(call)
    if inspect.iscoroutine(result) or asyncio.isfuture(result):
        return await result, "await"
    if isinstance(result, AsyncIterable):
        return [item async for item in result], "async-iterate"
    return result, style


def describe_error(error: BaseException) -> dict[str, Any]:
    def to_text(text: str) -> str:
        return text.encode(errors="backslashreplace").decode()

    frames = traceback.TracebackException.from_exception(error)
    frames.stack[:] = [frame for frame in frames.stack if not frame.filename.startswith(HIDDEN_PATHS)]
    return {
        "types": [base.__name__ for base in type(error).__mro__],
        "message": to_text(str(error)),
        "traceback": to_text("".join(frames.format())),
    }


@contextlib.contextmanager
def report_hang(seconds: float, module_path: str, task: asyncio.Task[Any] | None = None) -> Iterator[None]:
    """Print the stacks that are in the module, of every thread and of task, if the block lasts that long."""

    def print_stacks() -> None:
        stacks = [traceback.extract_stack(frame) for frame in sys._current_frames().values()]
        awaited: Any = task and task.get_coro()
        task_frames = []
        while frame := getattr(awaited, "cr_frame", None):
            task_frames.append((frame, frame.f_lineno))
            awaited = awaited.cr_await
        for stack in [*stacks, traceback.StackSummary.extract(iter(task_frames))]:
            if any(frame.filename == module_path for frame in stack):
                shown = [frame for frame in stack if not frame.filename.startswith(HIDDEN_PATHS)]
                sys.stderr.write("Still running (most recent call last):\n" + "".join(traceback.format_list(shown)))

    timer = threading.Timer(seconds, print_stacks)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class Server:
    """The methods of the protocol."""

    def __init__(self, path: str, call_timeout: float) -> None:
        self.path = path
        self.call_timeout = call_timeout
        self.load_error = None
        try:
            with report_hang(1.5 * call_timeout, path):  # a process has twice the call timeout to start
                self.module = load_module(Path(path))
        except BaseException as error:
            self.load_error = describe_error(error)
        self.clients: dict[int, Client] = {}
        self.handles = itertools.count(1)

    async def hello(self) -> dict[str, Any]:
        if self.load_error:
            return {"loadError": self.load_error}
        traits = getattr(self.module, "traits", [])
        return {
            "traits": [str(trait) for trait in (traits if isinstance(traits, list | tuple | set) else [traits])],
            "hooks": [name for name in ("create_store", "drop_store") if callable(getattr(self.module, name, None))],
        }

    async def create_store(self, args: list[Any], exit_stack: contextlib.AsyncExitStack) -> Any:
        try:
            store, _ = await invoke(self.module.create_store, *args)
        except RuntimeError as error:
            if "event loop" not in str(error):
                raise
            store = self.module.create_store(*args)  # the constructor of an async store looks up the running loop
        entered = None
        if isinstance(store, contextlib.AbstractAsyncContextManager):
            entered = await exit_stack.enter_async_context(store)
        elif isinstance(store, contextlib.AbstractContextManager):
            exit_stack.push_async_callback(asyncio.to_thread, store.__exit__, None, None, None)
            entered = await asyncio.to_thread(store.__enter__)
        return store if entered is None else entered

    async def open(self, args: list[Any]) -> dict[str, Any]:
        exit_stack = contextlib.AsyncExitStack()
        with report_hang(0.75 * self.call_timeout, self.path, asyncio.current_task()):
            store = await self.create_store(decode(args, Client(None, exit_stack).resolve), exit_stack)
        if hasattr(self.module, "close_store"):
            exit_stack.push_async_callback(invoke, self.module.close_store, store)
        handle = next(self.handles)
        self.clients[handle] = Client(store, exit_stack)
        is_class = isinstance(store, type)
        return {
            "handle": handle,
            "type": f"the class {store.__name__}, not an instance," if is_class else type(store).__name__,
            "members": [] if is_class else dir(store),
        }

    async def close(self, handle: int) -> dict[str, Any]:
        await self.clients.pop(handle).exit_stack.aclose()
        return {}

    async def drop(self, location: str) -> dict[str, Any]:
        if hasattr(self.module, "drop_store"):
            await invoke(self.module.drop_store, location)
        return {}

    async def call(self, handle: int, receiver: Any, methods: list[str], args: Any, keywords: Any, assign: str) -> dict[str, Any]:
        """Call the first of methods that the receiver implements."""
        client = self.clients[handle]
        receiver = decode(receiver, client.resolve)
        for method in methods:
            try:
                member = functools.reduce(getattr, filter(None, method.split(".")), receiver)
            except AttributeError:
                continue
            try:
                result, style = member, "read"
                if callable(member):
                    result, style = await invoke(member, *decode(args, client.resolve), **decode(keywords, client.resolve))
            except NotImplementedError:
                continue
            except BaseException as error:
                style = "await" if inspect.iscoroutinefunction(member) else "call"
                if inspect.isasyncgenfunction(member) or inspect.isgeneratorfunction(member):
                    style = "async-iterate" if inspect.isasyncgenfunction(member) else "iterate"
                return {"method": method, "style": style, "error": describe_error(error)}
            if assign:
                client.variables[assign] = result
            return {"method": method, "style": style, "value": encode(result)}
        return {"absent": True}


def load_module(path: Path) -> ModuleType:
    """Import path, with its directory and the working directory searched for its own imports."""
    sys.path[:0] = [str(path.parent), str(Path.cwd())]
    spec = importlib.util.spec_from_file_location("agentconform_subject", path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python module")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


async def serve(server: Server) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    reader = asyncio.StreamReader(MAX_LINE_BYTES)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(3, "rb"))
    output = os.fdopen(4, "wb")

    async def respond(request: dict[str, Any]) -> None:
        try:
            result = await getattr(server, request["method"])(**request["params"])
        except BaseException as error:  # SystemExit and CancelledError too
            result = {"error": describe_error(error)}
        output.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode() + b"\n")
        output.flush()

    tasks = set()
    async for line in reader:
        task = loop.create_task(respond(json.loads(line)))
        tasks.add(task)
        task.add_done_callback(tasks.discard)
    os._exit(0)  # a store's threads must not keep the process alive


def main() -> None:
    for descriptor in (3, 4):
        os.set_inheritable(descriptor, False)
    if isinstance(sys.stdout, io.TextIOWrapper):  # it joins the log, which a kill must not cut short
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    asyncio.run(serve(Server(sys.argv[1], float(sys.argv[2]))))


if __name__ == "__main__":
    main()
