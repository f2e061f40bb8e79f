"""The daemon as a service of the guest's."""

import collections

from guest import GuestClient
from harness import wait_until
from scenes import tcp


def as_ini(settings):
    sections = collections.defaultdict(list)
    for path, value in settings.items():
        *section, key = path.split(".")
        sections[" ".join(section)].append(f"{key} = {value}")
    return "\n".join(f"[{name}]\n" + "\n".join(lines) for name, lines in sections.items())


class Service:
    def __init__(self, guest, instance=None, port=7400):
        self.guest, self.port = guest, port
        self.unit = f"roicast@{instance}" if instance else "roicast"
        self.path = f"/etc/roicast/{instance or 'roicast'}.ini"

    def configure(self, settings):
        """The ring is short, since the guest is slow to make it."""
        common = tcp(self.port, host="0.0.0.0") | {"pipeline.ring_frames": 24}
        self.guest.write(self.path, as_ini(common | settings))

    def start(self, settings):
        """Returns a client."""
        self.configure(settings)
        self.guest.run(f"systemctl reset-failed; systemctl restart {self.unit}")
        return GuestClient(self.guest, self.port)

    def stop(self):
        """Returns the log."""
        run = self.show("InvocationID")
        self.guest.run(f"systemctl stop {self.unit}")
        return self.log(run=run)

    def start_bare(self, settings):
        """Without systemd, which takes seconds under emulation."""
        self.configure(settings)
        self.guest.run(f"""
            : > /run/bare.log
            roicastd -c {self.path} 2> /run/bare.log > /dev/null & echo $! > /run/bare.pid
            until grep -q measuring /run/bare.log; do kill -0 $! || exit 1; sleep 0.05; done""")
        return GuestClient(self.guest, self.port)

    def stop_bare(self):
        return self.guest.run("end_process bare; cat /run/bare.log")

    def show(self, name):
        return self.guest.run(f"systemctl show --value -p {name} {self.unit}")

    def wait_for(self, name, start):
        wait_until(lambda: self.show(name).startswith(start), f"{name}={start}")

    def log(self, options="", run=None):
        """Of its latest run, unless another is named."""
        run = f"_SYSTEMD_INVOCATION_ID={run or self.show('InvocationID')}"
        return self.guest.run(f"journalctl --sync; journalctl -q -o cat {options} {run}")

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log(), f"'{text}' in the journal")

    def refusal(self, settings):
        """What the daemon says to settings that it must refuse."""
        self.configure(settings)
        return self.guest.run(f"timeout 60 roicastd -c {self.path}", status=78)
