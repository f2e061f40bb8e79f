"""The package and the units, under systemd as PID 1."""

import time

from guest import GuestClient
from harness import wait_until
from scenes import rule, section, synthetic, to_file
from service import Service
from vivid import WEBCAM


def override(guest, unit, text):
    guest.write(f"/run/systemd/system/{unit}.d/test.conf", text)
    guest.run("systemctl daemon-reload")


def test_a_camera_that_is_absent_at_the_start_is_waited_for(guest, service, vivid):
    client = service.start({})
    service.wait_for("StatusText", "reconnecting; 0 frames")
    vivid.load()
    client.read_until("frame")
    service.wait_for("StatusText", "streaming; ")
    first = service.show("StatusText")
    wait_until(lambda: service.show("StatusText") != first, "a new status line")

    assert service.log("-p warning").count("is not there") == 1
    assert "measuring" in service.log("-p info") and "measuring" not in service.log("-p warning")


def test_it_is_unprivileged_and_can_still_record_and_reload(guest, service):
    alarm = rule("frame.max > 0", clip_after=1)
    service.start(synthetic(fps=20) | to_file("results.json") | alarm).read_until("frame")
    service.wait_for_log("rule hot: saved 2 frames")
    status = guest.run(f"cat /proc/{service.show('MainPID')}/status")
    assert f"Uid:\t{guest.run('id -u roicast')}\t" in status and "CapEff:\t" + "0" * 16 in status
    assert "video" in guest.run("id -nG roicast").split()
    guest.run("systemd-analyze security --threshold=35 roicast")

    guest.run("cd /var/lib/roicast; mv results.json old.json; systemctl reload roicast")
    wait_until(lambda: guest.run("cat /var/lib/roicast/results.json", None).count("seq"), "frames")


def test_a_reload_takes_new_rois_or_says_that_it_cannot(guest, service):
    settings = synthetic(fps=20) | {"http.enabled": "yes"}
    client = service.start(settings)
    client.read_until("frame")
    assert guest.run("stat -c '%a %U' /var/lib/roicast/token") == "600 roicast"
    service.configure(settings | {"roi.a.rect": "0, 0, 4, 4"})
    guest.run("systemctl reload roicast")
    assert list(client.read_until("frame", layout=2)["rois"]) == ["a"]

    service.configure(settings | {"roi.a.rect": "0, 0, 4"})
    guest.run("! systemctl reload roicast")
    service.wait_for_log("nothing has changed")
    assert service.show("ActiveState") == "active" and "roicast.ini:" in service.log("-p err")


def test_a_python_plugin_runs_in_the_sandbox_and_outlasts_the_oom_killer(guest, service):
    guest.write(
        "/etc/roicast/own.py",
        "import os\n"
        "def measure(frames, roi):\n"
        "    return {'pid': roi.seq * 0 + os.getpid(), 'top': frames.max(axis=(1, 2))}\n",
    )
    settings = section("plugin.own", path="own.py", timeout_ms=20000)
    settings |= section("roi.a", rect=(0, 0, 8, 8), measure="stats, own")
    client = service.start(synthetic(fps=10) | settings)
    daemon = service.show("MainPID")

    def next_child(other=None):
        while (roi := client.read_until("frame")["rois"]["a"])["pid"] in (None, other):
            pass
        assert roi["top"] == roi["max"]
        return roi["pid"]

    first = next_child()
    guest.run("echo f > /proc/sysrq-trigger")  # Calls the OOM killer.
    service.wait_for_log("died of signal 9")
    second = next_child(first)
    assert service.show("MainPID") == daemon
    assert service.stop().count("starts again") == 1
    guest.run(f"! test -e /proc/{second}")


def test_a_frozen_daemon_is_restarted_by_the_watchdog(guest, service, vivid):
    vivid.load()
    first = service.start({})
    guest.run(f"kill -STOP {service.show('MainPID')}")
    service.wait_for("NRestarts", "1")
    service.wait_for("StatusText", "streaming")
    assert GuestClient(guest).read_until("frame")["run"] != first.hello["run"]
    assert "Watchdog timeout" in guest.run("journalctl -u roicast")


def test_a_bad_configuration_is_not_started_again(guest, service):
    service.configure({"source.colour": "red"})
    guest.run("systemctl start roicast", status=1)
    time.sleep(3)  # Longer than RestartSec.
    state = [service.show(name) for name in ("ActiveState", "ExecMainStatus", "NRestarts")]
    assert state == ["failed", "78", "0"]
    assert "roicast.ini:7: source: unknown key 'colour'" in service.log("-p err")


def test_each_camera_has_an_instance(guest, vivid):
    vivid.load(WEBCAM.replace("=1", "=1,1").replace("=0", "=0,0") + " n_devs=2")
    for number, name in enumerate(("left", "right")):
        settings = {"source.path": f"/dev/video{number}"} | to_file("results.json")
        client = Service(guest, name, 7400 + number).start(settings)
        assert client.hello["name"] == name
        client.read_until("frame")
        guest.run(f"test -e /var/lib/roicast/{name}/results.json")
    assert guest.run("systemctl is-active roicast@left roicast@right").split() == ["active"] * 2


def test_a_client_starts_it_through_the_socket_which_outlives_it(guest, service):
    service.configure(synthetic(fps=20) | {"output.live.address": "127.0.0.1:9"})
    override(guest, "roicast.socket", "[Socket]\nListenStream=\nListenStream=7400")
    guest.run("systemctl start roicast.socket")
    runs = set()
    for _ in range(2):
        assert service.show("ActiveState") == "inactive"
        runs.add(GuestClient(guest).read_until("frame")["run"])
        service.stop()
    assert len(runs) == 2


def test_priority_and_cpus_reach_the_threads(guest, service):
    settings = section("daemon", realtime_priority=40, cpus=1) | to_file("results.json")
    service.start(synthetic(fps=20) | settings).read_until("frame")
    threads = guest.run(f"ps -L -o comm=,cls=,rtprio=,psr= -p {service.show('MainPID')}")
    assert sorted(" ".join(line.split()) for line in threads.splitlines()) == [
        "capture FF 41 1",
        "clips TS - 1",
        "file TS - 1",
        "frame reader TS - 1",
        "log TS - 1",
        "process FF 40 1",
        "reload TS - 1",
        "roicastd FF 40 1",
    ]

    override(guest, "roicast.service", "[Service]\nLimitRTPRIO=0")
    service.start(synthetic(fps=20) | settings).read_until("frame")
    assert "running at normal priority" in service.log("-p warning")


def test_no_step_of_the_package_touches_an_edited_configuration(guest, service):
    first = service.start(synthetic(fps=20) | to_file("kept.json"))
    edited = guest.run(f"cat {service.path}")
    guest.run("dpkg -i --force-confnew /mnt/roicast.deb")
    assert GuestClient(guest).hello["run"] != first.hello["run"]

    guest.run("systemctl enable roicast; dpkg --purge roicast")
    assert service.show("ActiveState") == "inactive"
    assert guest.run("find /usr /etc/systemd -name '*roicast*'") == ""
    assert guest.run(f"test -s /var/lib/roicast/kept.json; cat {service.path}") == edited

    guest.run(f"rm {service.path}; dpkg -i /mnt/roicast.deb; systemctl start roicast")
    assert "path = /dev/video0" in guest.run(f"cat {service.path}")
