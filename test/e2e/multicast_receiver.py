"""multicast_receiver.py GROUP DAEMON..., for test_output_views.py, in a new network namespace.

Makes two links there, joins the group on both, runs the daemon, and prints where and with what
TTL its first datagram arrived.
"""

import socket
import struct
import subprocess
import sys

IP_PKTINFO, IP_RECVTTL = 8, 12


def main(group, *daemon):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    is_v6 = ":" in group
    receiver = socket.socket(socket.AF_INET6 if is_v6 else socket.AF_INET, socket.SOCK_DGRAM)
    for number in (1, 2):
        script = f"""link add near{number} type veth peer name far{number}
            address add 192.0.2.{number}/32 dev near{number}
            address add 2001:db8::{number}/128 dev near{number} nodad
            link set far{number} up
            link set near{number} up"""
        subprocess.run(["ip", "-batch", "-"], input=script + "\n", text=True, check=True)
        index, address = (
            socket.if_nametoindex(f"near{number}"),
            socket.inet_pton(receiver.family, group),
        )
        if is_v6:
            request = (
                socket.IPPROTO_IPV6,
                socket.IPV6_JOIN_GROUP,
                struct.pack("16si", address, index),
            )
        else:
            request = (
                socket.IPPROTO_IP,
                socket.IP_ADD_MEMBERSHIP,
                struct.pack("4s4xi", address, index),
            )
        receiver.setsockopt(*request)

    level = socket.IPPROTO_IPV6 if is_v6 else socket.IPPROTO_IP
    options = (
        (socket.IPV6_RECVPKTINFO, socket.IPV6_RECVHOPLIMIT) if is_v6 else (IP_PKTINFO, IP_RECVTTL)
    )
    for option in options:
        receiver.setsockopt(level, option, 1)
    receiver.bind(("", 7401))
    receiver.settimeout(30)

    with subprocess.Popen(daemon) as process:
        try:
            data, ((_, _, where), (_, _, ttl)), _, _ = receiver.recvmsg(65536, 256)
        finally:
            process.terminate()
    assert data.startswith(b'{"type":')
    index = struct.unpack_from("i", where, 16 if is_v6 else 0)[0]
    print(socket.if_indextoname(index), struct.unpack("i", ttl)[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
