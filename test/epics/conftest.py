import re
import subprocess

import epics_lab
import pytest
from harness import Daemon, wait_until

HTTP = "127.0.0.1:7480"


class Beamline(epics_lab.Lab):
    """A daemon on job.ini, its bridge and their clients. Names of PVs are given without `C:`."""

    def __init__(self, build, program, folder):
        super().__init__()
        self.build, self.program, self.folder = build, program, folder

    def start(self, *command):
        return self.enter_context(Daemon([*self.enter, *command], {}, self.folder))

    def write_job(self, text, http="", **output):
        keys = {"type": "tcp", "address": "127.0.0.1:7400", "encoding": "binary"} | output
        text += "\n[output live]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
        (self.folder / "job.ini").write_text(f"{text}[http]\naddress = {HTTP}\n{http}")

    def start_daemon(self, text, header=b"", **output):
        self.write_job(text, **output)
        daemon = self.start(self.program, "-c", "job.ini", "-s", "pipeline.backend=cpu")
        daemon.feed(header)
        daemon.wait_for_log("measuring")
        return daemon

    def start_bridge(self, *options, sign="serving"):
        bridge = self.start(self.build / "roicast-epics", "--prefix", "C:", *options)
        bridge.wait_for_log(sign)
        return bridge

    def call(self, *command):
        """All that it prints, whatever its status."""
        result = subprocess.run(
            [*self.enter, *command], cwd=self.folder, capture_output=True, text=True, check=False
        )
        return result.stdout + result.stderr

    def control(self, *words):
        return self.call(self.build / "roicastctl", *words)

    def get(self, *names):
        """For each PV its value, and then its alarm if it has one."""
        printed = self.call("caget", "-c", "-a", "-g12", "-F|", *(f"C:{name}" for name in names))
        rows = re.findall(r"(?m)^C:[^|]*\|[^|]*\|(.*)", printed)
        return [" ".join(row.replace("|", " ").split()) for row in rows]

    def expect(self, values):
        """Waits until each PV matches its pattern."""

        def matches():
            found[:] = self.get(*values)
            return len(found) == len(values) and all(map(re.fullmatch, values.values(), found))

        found = []
        wait_until(matches, (values, "and last saw", found))

    def put(self, name, *values):
        count = ["-a", f"C:{name}", str(len(values))] if len(values) > 1 else [f"C:{name}"]
        return self.call("caput", "-c", "-w30", *count, *map(str, values))


@pytest.fixture
def lab(build, program, tmp_path):
    if reason := epics_lab.missing(build):
        pytest.skip(reason)
    with Beamline(build, program, tmp_path) as beamline:
        yield beamline
        for log in sorted(tmp_path.glob("*.log")):
            print(log.read_text())  # pytest shows it after a failure.
