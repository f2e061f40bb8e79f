"""group_receivers.py GROUP:PORT DAEMON..., for test_udp.py, in a new network namespace.

Makes a link there, joins the group on it twice, runs the daemon, and prints what each stream got.
"""

import socket
import subprocess
import sys

import roicast

LINK = """link add near type veth peer name far
address add 192.0.2.1/32 dev near
address add 2001:db8::1/128 dev near nodad
link set far up
link set near up
route replace multicast ff00::/8 dev near table local
"""


def main(address, *daemon):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    subprocess.run(["ip", "-batch", "-"], input=LINK, text=True, check=True)
    streams = [roicast.connect(f"udp://{address}", interface="near", timeout=30) for _ in range(2)]
    subprocess.run(daemon, check=True, timeout=30)
    for stream in streams:
        print([frame.seq for frame in stream])


if __name__ == "__main__":
    main(*sys.argv[1:])
