#!/bin/sh
# Runs in the guest. Each line from the host is a script in base64, and is answered by one line with
# its exit status and its output in base64.
modprobe -a virtio_console virtio_net 9p 9pnet_virtio
busybox ip address add 10.0.2.15/24 dev eth0
busybox ip link set eth0 up
mount -t 9p -o trans=virtio,msize=262144 share /mnt

until [ -e /dev/virtio-ports/agent ]; do sleep 0.1; done
exec 3<> /dev/virtio-ports/agent
echo ready >&3
while read -r script <&3; do
    sh -ec "$(echo "$script" | base64 -d)" > /run/output 2>&1 < /dev/null 3<&-
    echo "$? $(base64 -w0 /run/output)" >&3
done
