"""The bridge that roicast-epics replaces, on pythonSoftIOC: epics_peer.py PREFIX ADDRESS."""

import math
import sys

import roicast
from softioc import alarm, asyncio_dispatcher, builder, softioc

prefix, address = sys.argv[1:]
frames = iter(roicast.connect(address))
first = next(frames)
builder.SetDeviceName(prefix.rstrip(":"))
seq = builder.aIn("seq", MDEL=-1, TSE=-2)
records = [
    (roi, field, builder.aIn(f"{roi}:{field}", MDEL=-1, TSE=-2))
    for roi in first
    for field in first[roi]
]
builder.LoadDatabase()
softioc.iocInit(asyncio_dispatcher.AsyncioDispatcher())
print("serving", file=sys.stderr, flush=True)

for frame in frames:
    time = frame.time_us / 1e6
    for roi, field, record in records:
        value = frame[roi][field]
        severity = alarm.INVALID_ALARM if math.isnan(value) else alarm.NO_ALARM
        record.set(value, severity=severity, timestamp=time)
    seq.set(frame.seq, timestamp=time)
