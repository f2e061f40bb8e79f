"""The messages that are JSON text, and checks of their members."""

import json
from typing import Any, Dict, List, Mapping

from ._errors import ProtocolError

MOST_U32, MOST_I64 = 2**32 - 1, 2**63 - 1


class Message(Dict[str, Any]):
    """Any message but a frame: a dict with the members that docs/reference/protocol.md lists."""

    @property
    def type(self) -> str:
        """Such as hello, gap, event, status or end. Later daemons may add others."""
        return str(self["type"])


def parse(payload: bytes) -> Message:
    try:
        members = json.loads(payload.decode())
    except (ValueError, RecursionError):
        raise ProtocolError(f"a message is not JSON: {payload[:40]!r}") from None
    if not isinstance(members, dict):
        raise ProtocolError(f"a message is no JSON object: {payload[:40]!r}")
    text(members, "type")
    return Message(members)


def refuse(key: str, value: object, wanted: str) -> ProtocolError:
    shown = type(value).__name__ if isinstance(value, (list, dict)) else repr(value)[:40]
    return ProtocolError(f"'{key}' must be {wanted}, and is {shown}")


def text(members: Mapping[str, Any], key: str) -> str:
    value = members.get(key)
    if not isinstance(value, str):
        raise refuse(key, value, "text")
    return value


def integer(members: Mapping[str, Any], key: str, least: int, most: int) -> int:
    value = members.get(key)
    if type(value) is not int or not least <= value <= most:
        raise refuse(key, value, f"a whole number from {least} to {most}")
    return value


def integers(value: Any, key: str, count: int, most: int) -> List[int]:
    is_list = isinstance(value, list) and len(value) == count
    if not is_list or not all(type(item) is int and 0 <= item <= most for item in value):
        raise refuse(key, value, f"a list of {count} whole numbers from 0 to {most}")
    return list(value)


def objects(members: Mapping[str, Any], key: str) -> List[Dict[str, Any]]:
    value = members.get(key)
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise refuse(key, value, "a list of objects")
    return value
