# The rest loads the module and runs the case.

import asyncio
import contextlib
import dataclasses
import importlib.util
import inspect
import itertools
import math
import os
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

exit_stacks: list[tuple[Any, contextlib.AsyncExitStack]] = []  # of the open stores
last_race_duration = 0.0


class Reproduced(Exception):
    """The store has the bug."""


class RoundMissed(Exception):
    """A call ended otherwise than in the recorded case, so the expected result does not apply."""


class OpenFailed(Exception):
    """create_store raised an error."""


def load_module(default_path: str) -> None:
    path = os.path.abspath(sys.argv[1]) if sys.argv[1:] else default_path
    sys.path[:0] = [os.path.dirname(path), os.getcwd()]
    try:
        spec: Any = importlib.util.spec_from_file_location("subject", path)
        sys.modules["subject"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["subject"])
    except Exception:
        traceback.print_exc()
        sys.exit(2)


async def call_hook(name: str, *args: Any) -> Any:
    hook = getattr(sys.modules["subject"], name, lambda *_: None)
    try:
        result = await asyncio.to_thread(hook, *args)
    except RuntimeError as error:
        if "event loop" not in str(error):
            raise
        result = hook(*args)
    return await result if inspect.iscoroutine(result) else result


async def open_store(*args: Any) -> Any:
    stack = contextlib.AsyncExitStack()
    try:
        store, entered = await call_hook("create_store", *args), None
        if isinstance(store, contextlib.AbstractAsyncContextManager):
            entered = await stack.enter_async_context(store)
        elif isinstance(store, contextlib.AbstractContextManager):
            stack.push_async_callback(asyncio.to_thread, store.__exit__, None, None, None)
            entered = await asyncio.to_thread(store.__enter__)
    except Exception as error:
        raise OpenFailed(repr(error)) from error
    store = store if entered is None else entered
    stack.push_async_callback(call_hook, "close_store", store)
    exit_stacks.append((store, stack))
    return store


async def close_store(store: Any) -> None:
    index = next(i for i, (other, _) in enumerate(exit_stacks) if other is store)
    await raises(exit_stacks.pop(index)[1].aclose)


async def close_all() -> None:
    while exit_stacks:
        await close_store(exit_stacks[-1][0])


async def raises(call: Callable[[], Awaitable[Any]]) -> bool:
    try:
        await call()
    except Exception:
        return True
    return False


async def require_error(call: Callable[[], Awaitable[Any]]) -> None:
    if not await raises(call):
        raise RoundMissed("a call that raised an error in the recorded case succeeded")


async def check_success(call: Callable[[], Awaitable[Any]]) -> None:
    try:
        await call()
    except Exception as error:
        raise Reproduced(f"\ngot:  {error!r:.2000}\nwant: no error") from error


async def start_later(racer: Callable[[], Awaitable[Any]]) -> None:
    """Start racer after a random part of a race's duration, so that rounds interleave differently."""
    start_time = time.monotonic() + last_race_duration * (random.random() - 0.5)
    while time.monotonic() < start_time or random.random() < 0.5:
        await asyncio.sleep(0)
    await racer()


async def race(*racers: Callable[[], Awaitable[Any]]) -> None:
    global last_race_duration
    start_time, is_staggered = time.monotonic(), random.random() < 0.6
    outcomes = await asyncio.gather(*(start_later(racer) if is_staggered else racer() for racer in racers), return_exceptions=True)
    if not is_staggered:
        last_race_duration = time.monotonic() - start_time
    errors = [error for error in outcomes if error]
    if errors:
        raise next((error for error in errors if isinstance(error, Reproduced)), errors[0])


def get_fields(value: Any) -> Mapping[Any, Any] | None:
    """Return the items of a mapping, or the fields of a record that are not None."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        names: Any = [field.name for field in dataclasses.fields(value)]
    else:
        names = getattr(type(value), "_fields", None) or getattr(type(value), "model_fields", None)
    return {name: getattr(value, name) for name in names if getattr(value, name) is not None} if names else None


def select(value: Any, *path: Any) -> Any:
    """Return the part of value at path, or None. The step ... selects from every item of a list."""
    if not path or value is None:
        return value
    step, *rest = path
    if isinstance(step, str):
        fields = get_fields(value)
        return select(getattr(value, step, None) if fields is None else fields.get(step), *rest)
    if not isinstance(value, list | tuple):
        return None
    if step is ...:
        return [select(item, *rest) for item in value]
    return select(value[step], *rest) if step < len(value) else None


def normalize(value: Any) -> Any:
    """Make a record equal to a dict, a tuple equal to a list, NaN equal to itself, and True different from 1."""
    if (fields := get_fields(value)) is not None:
        return {key: normalize(item) for key, item in fields.items()}
    if isinstance(value, list | tuple):
        return [normalize(item) for item in value]
    return (repr(value),) if isinstance(value, bool) or (isinstance(value, float) and math.isnan(value)) else value


def list_scalars(value: Any) -> list[Any]:
    """Return the strings and integers in value. Larger numbers may be timestamps, which differ between runs."""
    if (fields := get_fields(value)) is not None:
        value = [fields[key] for key in sorted(fields, key=str)]
    if isinstance(value, list | tuple):
        return [scalar for item in value for scalar in list_scalars(item)]
    return [value] if isinstance(value, str) or (type(value) is int and abs(value) < 10**9) else []


def require_state(value: Any, recorded: list[Any], is_ordered: bool) -> None:
    scalars = list_scalars(value)
    if len(scalars) != len(recorded) or (scalars != recorded if is_ordered else subtract(scalars, recorded)):
        raise RoundMissed("a race or a kill left other data than in the recorded case")


def list_items(*selections: Any) -> list[Any]:
    return [item for s in selections if s is not None for item in (s if type(s) in (list, tuple) else [s])]


def subtract(items: list[Any], removed: list[Any]) -> list[Any]:
    remaining: list[Any] = normalize(items)
    for item in normalize(removed):
        if item in remaining:
            remaining.remove(item)
    return remaining


def check(holds: bool, got: Any, want: Any) -> None:
    if not holds:
        raise Reproduced(f"\ngot:  {got!a:.2000}\nwant: {want!a:.2000}")


async def run_rounds(run_case: Callable[[str, int], Awaitable[None]], seconds: float, *clean_ups: Callable[[], Awaitable[None]]) -> int:
    """Repeat the case for that many seconds, at least once, and return the exit code."""
    deadline, missed_count, last_error = time.monotonic() + seconds, 0, None
    for round_number in itertools.count(1):
        location = tempfile.mkdtemp(prefix="ac_")
        try:
            await run_case(location, round_number)
        except Reproduced:
            traceback.print_exc()
            print(f"reproduced in round {round_number}")
            return 1
        except Exception as error:
            missed_count, last_error = missed_count + 1, error
        finally:
            for clean_up in clean_ups:
                await clean_up()
            with contextlib.suppress(Exception):
                await call_hook("drop_store", location)
            shutil.rmtree(location, ignore_errors=True)
        if time.monotonic() >= deadline:
            break
    if missed_count == round_number and isinstance(last_error, OpenFailed):
        traceback.print_exception(last_error)
        return 2
    print(f"no failure in {round_number} round(s)")
    if missed_count:
        print(f"{missed_count} of them ended early, the last with {last_error!a:.500}")
    return 0


async def main(run_case: Callable[[str, int], Awaitable[None]], seconds: float, *clean_ups: Callable[[], Awaitable[None]]) -> None:
    exit_code = await run_rounds(run_case, float(sys.argv[2]) if seconds and sys.argv[2:] else seconds, *clean_ups)
    sys.stdout.flush()
    os._exit(exit_code)  # a store's threads must not keep the process alive
