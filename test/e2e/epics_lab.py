"""EPICS's programs, in a network that has only loopback, since they broadcast."""

import os
from pathlib import Path

import network
from harness import wait_until

TOOLS = Path(os.environ.get("TOOLS", Path.home() / ".cache/roicast"))
BASE = TOOLS / "epics/epics"


def missing(build):
    """What keeps EPICS from running here, or None."""
    if not (BASE.exists() and (build / "roicast-epics").exists()):
        return "there is no EPICS base"
    return network.missing()


class Lab(network.Network):
    def __init__(self):
        super().__init__()
        self.enter += ["env", f"PATH={BASE}/bin/linux-x86_64:{os.environ['PATH']}"]
        for protocol in ("CA", "PVA"):
            self.enter += [f"EPICS_{protocol}_ADDR_LIST=127.0.0.1"]
            self.enter += [f"EPICS_{protocol}_AUTO_ADDR_LIST=NO"]
        # The first client would start one that outlives the network's other programs.
        self.spawn(*self.enter, "caRepeater")
        wait_until(lambda: ":13C9 " in self.sockets.read_text(), "the repeater's port")
