"""A Debian guest in QEMU, made by make_guest.sh, with agent.sh running its commands."""

import base64
import select
import socket
import subprocess

from harness import PATIENCE_S, Client, free_port

GUEST_PORTS = (7400, 7401)

# From norandmaps on they are for speed: QEMU translates a program anew at each new address.
KERNEL_OPTIONS = "console=ttyS0 quiet net.ifnames=0 norandmaps mitigations=off init_on_alloc=0"
KERNEL_OPTIONS += " cryptomgr.notests audit=0 apparmor=0"

# end_process NAME ends the one whose id is in /run/NAME.pid, if there is one.
FUNCTIONS = """end_process() {
    [ -e /run/$1.pid ] || return 0
    read -r pid < /run/$1.pid
    while kill $pid 2> /dev/null; do sleep 0.05; done
    rm /run/$1.pid
}
"""


class Guest:
    """The folder `share` is its /mnt. Its only network is the ports forwarded from loopback."""

    def __init__(self, images, share):
        self.share, self.console = share, share / "console.log"
        self.ports = {port: free_port() for port in GUEST_PORTS}
        forwards = "".join(
            f",hostfwd=tcp:127.0.0.1:{own}-:{its}" for its, own in self.ports.items()
        )
        # Always emulated, since a nested /dev/kvm may open and not work. AVX2 would only slow it.
        words = f"""qemu-system-x86_64 -nodefaults -display none -no-reboot -m 1024 -smp 2
            -accel tcg -cpu Nehalem
            -kernel vmlinuz -initrd initrd -drive file=disk.img,format=raw,if=virtio,snapshot=on
            -netdev user,id=net,restrict=on{forwards} -device virtio-net-pci,netdev=net,romfile=
            -chardev stdio,id=agent,signal=off -device virtio-serial-pci
            -device virtserialport,chardev=agent,name=agent""".split()
        words += ["-virtfs", f"local,path={share},mount_tag=share,security_model=none"]
        words += ["-serial", f"file:{self.console}", "-append", KERNEL_OPTIONS]
        self.process = subprocess.Popen(
            words, cwd=images, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def read_line(self):
        is_ready = select.select([self.process.stdout], [], [], 3 * PATIENCE_S)[0]
        line = self.process.stdout.readline() if is_ready else b""
        assert line, f"the guest does not answer:\n{self.console.read_text(errors='replace')}"
        return line.decode().rstrip("\n")

    def run(self, script, status=0):
        """Runs it under sh -e, and returns its output. A `status` of None accepts any."""
        self.process.stdin.write(base64.b64encode((FUNCTIONS + script).encode()) + b"\n")
        self.process.stdin.flush()
        code, _, encoded = self.read_line().partition(" ")
        output = base64.b64decode(encoded).decode(errors="replace")
        assert status in (None, int(code)), f"{script}\nexit status {code}:\n{output}"
        return output.strip()

    def write(self, path, text):
        self.run(f"mkdir -p $(dirname {path}); cat > {path} <<'END'\n{text}\nEND")


class GuestClient(Client):
    def __init__(self, guest, port=7400):
        super().__init__("json")
        self.socket = socket.create_connection(("127.0.0.1", guest.ports[port]), PATIENCE_S)
        self.hello = self.read_until("hello")

    def receive(self):
        return self.socket.recv(1 << 16)
