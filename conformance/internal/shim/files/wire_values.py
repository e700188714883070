"""Converts between Python values and tagged JSON, of the form {"$": tag, "v": payload}."""

import base64
import dataclasses
import datetime
import decimal
import enum
import math
import uuid
from collections.abc import Callable, Mapping
from typing import Any

# These types cross the wire as their text.
TEXT_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "uuid": (uuid.UUID, uuid.UUID),
}


def tag(name: str, payload: Any) -> dict[str, Any]:
    return {"$": name, "v": payload}


def has_lone_surrogate(text: str) -> bool:
    try:
        return not (text.isascii() or text.encode())
    except UnicodeEncodeError:
        return True


def encode(value: Any) -> Any:
    """Return value as tagged JSON."""
    match value:
        case enum.Enum():
            return encode(value.value)
        case None | bool():
            return value
        case int():
            return value if -(2**63) <= value < 2**63 else tag("bigint", str(value))
        case float():
            return value if math.isfinite(value) else tag("float", repr(value))
        case str() if has_lone_surrogate(value):
            return tag("utf16", list(memoryview(value.encode("utf-16-le", "surrogatepass")).cast("H")))
        case str():
            return value
        case bytes() | bytearray() | memoryview():
            return tag("bytes", base64.b64encode(value).decode())
        case Mapping() if all(isinstance(key, str) and key != "$" and not has_lone_surrogate(key) for key in value):
            return {key: encode(item) for key, item in value.items()}
        case Mapping():
            pairs = [[encode(key), encode(item)] for key, item in value.items()]
            return tag("dict" if all(isinstance(key, str) for key in value) else "map", pairs)
        case list():
            return [encode(item) for item in value]
        case set() | frozenset():
            return tag("set", [encode(item) for item in value])
        case tuple() if not hasattr(value, "_fields"):
            return tag("tuple", [encode(item) for item in value])
    for name, (text_type, _) in TEXT_TYPES.items():
        if isinstance(value, text_type):
            return tag(name, value.isoformat() if isinstance(value, datetime.datetime) else str(value))
    fields = {name: encode(item) for name, item in get_fields(value).items() if item is not None}
    return tag("object", [type(value).__name__, fields])


def get_fields(value: Any) -> dict[str, Any]:
    """Return the fields of a named tuple, dataclass, pydantic model or object with slots."""
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", ()), value, strict=True))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_fields"):
        return dict(value)
    return {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}


def decode(data: Any, resolve: Callable[[str, Any], Any]) -> Any:
    """Return the value of tagged JSON. resolve(tag, payload) evaluates the tags that are not data."""
    if isinstance(data, list):
        return [decode(item, resolve) for item in data]
    if not isinstance(data, dict):
        return data
    if "$" not in data:
        return {key: decode(item, resolve) for key, item in data.items()}
    name, payload = data["$"], decode(data.get("v"), resolve)
    match name:
        case "bigint":
            return int(payload)
        case "float":
            return float(payload)
        case "utf16":
            return b"".join(unit.to_bytes(2, "little") for unit in payload).decode("utf-16-le", "surrogatepass")
        case "bytes":
            return base64.b64decode(payload)
        case "dict" | "map":
            return dict(payload)
        case "set":
            return set(payload)
        case "tuple":
            return tuple(payload)
        case "repeat":
            return payload[0] * payload[1]
    return TEXT_TYPES[name][1](payload) if name in TEXT_TYPES else resolve(name, payload)
