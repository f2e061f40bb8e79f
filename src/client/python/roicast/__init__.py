"""Reads the measurements of roicastd, live or recorded. docs/reference/python.md is the manual.

for frame in roicast.connect("127.0.0.1:7400"):
    print(frame.seq, frame["beam"]["x"])
"""

from ._errors import Disconnected, Error, ProtocolError, Timeout
from ._frame import Frame, Roi
from ._message import Message
from ._series import Series
from ._stream import Stream, connect, open

__all__ = [
    "Disconnected",
    "Error",
    "Frame",
    "Message",
    "ProtocolError",
    "Roi",
    "Series",
    "Stream",
    "Timeout",
    "connect",
    "open",
]

# Tracebacks and help() then show the names that users write.
for _name in __all__:
    globals()[_name].__module__ = __name__
