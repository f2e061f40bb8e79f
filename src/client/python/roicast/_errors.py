"""What can go wrong."""

import itertools
from typing import Any, Iterable


class Error(Exception):
    """The base of this package's errors. `series` is what a `collect` had gathered by then."""

    series: Any = None  # A Series or None. Its module imports this one.


class Timeout(Error, TimeoutError):
    """What was asked for did not come in time. Nothing is lost, and the stream can be read on."""


class Disconnected(Error, ConnectionError):
    """The daemon cannot be reached, has failed, or has closed the connection with no `end`."""


class ProtocolError(Error):
    """What was read is not roicast's, or breaks its rules or limits."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> KeyError:
    names = list(itertools.islice(known, 41))
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return KeyError(f"no {what} {name!r}; choose from: {listed or 'none'}")
