"""roicast-epics between the real daemon and EPICS's own clients."""

import datetime
import json
import re
import signal

import numpy as np
import pytest
from harness import run, wait_until
from scenes import levels, pgm, y4m

PIPED = "[source]\ntype = file\npath = -\nstall_timeout_ms = {}\n"
SYNTHETIC = "[source]\ntype = synthetic\nsize = 64x48\nfps = 20\n"
SPOT = "[roi spot]\nrect = 0, 0, 4, 2\nmeasure = stats, centroid, profile_x\nthreshold = 5\n"
HTTP = ("--http", "127.0.0.1:7480")
GOOD = r"[\d.e+ -]+"


def start_piped(lab, text, stall_ms=0, **output):
    header = b"YUV4MPEG2 W6 H4 F100:1 Cmono16\n"
    return lab.start_daemon(PIPED.format(stall_ms) + text, header, **output)


def updates(monitor, name):
    """The Unix time in microseconds and the other words of each line for this PV."""
    found = re.findall(rf"(?m)^C:{name} +(\d\S+ \S+) (.*)\n", monitor.out.decode())
    return [
        (round(datetime.datetime.fromisoformat(time).timestamp() * 1e6), *rest.split())
        for time, rest in found
    ]


def start_monitor(lab, *names):
    monitor = lab.start("camonitor", "-g12", *(f"C:{name}" for name in names))
    wait_until(lambda: monitor.out.count(b"\n") >= len(names), "the monitor's connections")
    return monitor


@pytest.mark.parametrize("encoding", ["binary", "json"])
def test_each_frame_arrives_with_its_capture_time_unit_and_alarm(lab, encoding):
    job = SPOT + "[roi cells]\nrect = 0, 0, 6, 4\ngrid = 3x2\nmeasure = stats, centroid, pixels\n"
    job += "threshold = 5\n[rule hot]\nwhen = spot.max > 500\n"
    job += "[output copy]\ntype = file\npath = -\n"
    daemon = start_piped(lab, job, encoding=encoding)
    lab.start_bridge()
    monitor = start_monitor(lab, "spot:mean", "spot:x", "seq", "rule:hot")

    daemon.feed(y4m(levels([7, 7, 0, 900])))
    wait_until(lambda: len(updates(monitor, "seq")) == 4, "four frames")
    wait_until(lambda: daemon.out.count(b'"type":"frame"') == 4, "the daemon's copy")
    times = [message["time_us"] for message in daemon.messages() if message["type"] == "frame"]
    assert updates(monitor, "seq") == list(zip(times, "0123", strict=True))
    assert updates(monitor, "spot:mean") == list(zip(times, ["7", "7", "0", "900"], strict=True))
    assert [words for _, *words in updates(monitor, "spot:x")] == [
        ["1.5"],
        ["1.5"],
        ["nan", "UDF", "INVALID"],
        ["1.5"],
    ]
    wait_until(lambda: (times[3], "1", "STATE", "MAJOR") in updates(monitor, "rule:hot"), "a raise")

    frame = np.arange(24, dtype=np.uint16).reshape(4, 6) * 10
    frame[:2, :2] = 0
    daemon.feed(y4m([frame]))
    cells = frame.reshape(2, 2, 3, 2).swapaxes(1, 2).reshape(6, 4)
    lab.expect(
        {
            "cells:max": "6 " + " ".join(map(str, cells.max(1))),
            "cells:pixels": "24 " + " ".join(map(str, cells.ravel())),
            "cells:x": f"6 nan {GOOD}",
            "spot:profile_x": f"4 {GOOD}",
            "spot:x.EGU": "px",
            "rule:hot": "0",
            "source": "streaming",
            "lost": "0",
        }
    )
    structure = lab.call("pvget", "-v", "C:spot:max", "C:spot:x")
    assert "long value 90" in structure and "string units px" in structure


def test_no_old_value_is_good_while_the_source_stalls_or_the_daemon_is_away(lab):
    bridge = lab.start_bridge()
    lab.expect({"source": "disconnected COMM INVALID", "seq": "0 COMM INVALID"})
    daemon = start_piped(lab, SPOT + "[rule hot]\nwhen = spot.max > 5\n", stall_ms=1500)
    lab.expect({"spot:max": "0 .* INVALID"})
    monitor = start_monitor(lab, "spot:max")

    def shows(*words):
        wait_until(lambda: words in [row[1:] for row in updates(monitor, "spot:max")], words)

    daemon.feed(y4m(levels([7])))
    shows("7")
    shows("7", "TIMEOUT", "INVALID")
    lab.expect({"source": "stalled STATE MAJOR", "rule:hot": "1 TIMEOUT INVALID"})
    assert "not permitted" in lab.call("pvput", "C:spot:max.PROC", "1")
    assert lab.get("spot:max") == ["7 TIMEOUT INVALID"]

    daemon.feed(y4m(levels([8])))
    shows("8")
    daemon.process.send_signal(signal.SIGSTOP)
    shows("8", "COMM", "INVALID")
    daemon.process.send_signal(signal.SIGCONT)
    daemon.feed(y4m(levels([9])))
    shows("9")
    daemon.process.kill()
    daemon.process.wait()
    shows("9", "COMM", "INVALID")

    lab.start_daemon(SYNTHETIC + SPOT)
    lab.expect({"spot:max": GOOD, "source": "streaming", "rule:hot": "1 DISABLE INVALID"})
    assert bridge.stop().log.count("restarting") == 1


def test_the_pvs_follow_reloads_and_a_clash_is_an_error(lab):
    long_name = "λ" * 20
    (lab.folder / "labels.pgm").write_bytes(pgm(np.full((48, 64), 7, np.uint8)))
    labels = "[roi cells]\nlabels = labels.pgm\n"
    lab.start_daemon(SYNTHETIC + SPOT + labels)
    bridge = lab.start_bridge()
    lab.expect({"spot:x.EGU": "px", "cells_7:count": "3072"})

    def reload(text):
        lab.write_job(SYNTHETIC + text)
        assert "Reloaded" in lab.control("reload")

    reload(SPOT.replace("4, 2", "3, 2") + "[calibration]\npixel_size = 2\nunit = $(um)\n")
    lab.expect(
        {
            "spot:x.EGU": re.escape("$(um)"),
            "spot:profile_x": f"3 {GOOD}",
            "cells_7:count": "3072 DISABLE INVALID",
        }
    )
    assert "restarting" not in bridge.log

    reload(f"[roi Größe]\nrect = 0, 0, 2, 2\n[roi {long_name}]\nrect = 0, 0, 3, 3\n")
    digest = 2166136261
    for byte in f"{long_name}:count".encode():
        digest = (digest ^ byte) * 16777619 % 2**32
    lab.expect({"Gru00F6u00DFe:count": "4", f"{('u03BB' * 20)[:49]}_{digest:08X}": "9"})
    assert " 4 " in lab.call("pvget", "C:Gru00F6u00DFe:count")

    reload(labels + "[roi cells_7]\nrect = 0, 0, 2, 2\n")
    assert "'cells.7:count' and the field 'cells_7:count' would both be" in bridge.wait(78).log


def test_gaps_are_counted_across_a_restart_of_its_own(lab):
    recorder = lab.start_daemon(SYNTHETIC + SPOT, encoding="json")
    hello, frame = (
        next(line for line in lab.control("dump", "-n1").splitlines() if f'"{kind}"' in line)
        for kind in ("hello", "frame")
    )
    recorder.stop()
    bridge = lab.start_bridge("udp://127.0.0.1:7401")

    def send(*lines):
        for line in lines:
            lab.run("bash", "-c", 'cat <<< "$0" > /dev/udp/127.0.0.1/7401', line)

    wait_until(lambda: send(hello) or bridge.log.count("serving") == 2, "the restart")
    send(*(json.dumps(json.loads(frame) | {"seq": seq}) for seq in (10, 14)))
    lab.expect({"lost": "3", "seq": "14.*"})
    send(json.dumps(json.loads(hello.replace('"spot"', '"other"')) | {"layout": 9}))
    wait_until(lambda: bridge.log.count("serving") == 3, "the second restart")
    lab.expect({"lost": "3"})


def test_options_choose_the_pvs_and_their_rate_and_the_last_frame_is_never_held_back(lab):
    job = SPOT + "[roi other]\nrect = 0, 0, 1, 1\n"
    options = ("--rois", "spot", "-fmax", "--fields", "x", "--max-rate", "1", *HTTP)
    daemon = start_piped(lab, job)
    bridge = lab.start_bridge(*options)
    assert "serving 7 PVs" in bridge.log  # With seq, source, lost, spot:rect and reference.
    monitor = start_monitor(lab, "spot:max")
    daemon.feed(y4m(levels(range(1, 201))))
    wait_until(lambda: "200" in [row[1] for row in updates(monitor, "spot:max")], "the last frame")
    assert len(updates(monitor, "spot:max")) < 50
    assert "its sections are spot, other" in lab.start_bridge("-rspit", sign="spit").wait(64).log


def test_nothing_can_be_written_by_default(lab):
    lab.start_daemon(SYNTHETIC + SPOT)
    lab.start_bridge(*HTTP)
    before = {"spot:rect": "4 0 0 4 2", "control:exposure": "1000", "reference": "0", "lost": "0"}
    lab.expect(before)
    for name in before:
        assert "Write access denied" in lab.put(name, 5)
        assert "not permitted" in lab.call("pvput", f"C:{name}", "[5]" if "rect" in name else "5")
    lab.expect(before)
    assert not (lab.folder / "job.state/edits.ini").exists()


def test_an_operator_moves_a_rect_sets_the_exposure_and_takes_the_reference(lab):
    job = SYNTHETIC + SPOT.replace("spot", "Größe") + "[calc c]\nfirst = reference(Größe.count)\n"
    daemon = lab.start_daemon(job)
    bridge = lab.start_bridge(*HTTP, "--allow-writes")
    roi = "Gru00F6u00DFe"
    lab.expect({"c:first": "nan UDF INVALID", f"{roi}:rect": "4 0 0 4 2"})

    lab.put(f"{roi}:rect", 1, 2, 3, 5)
    assert "rect = 1, 2, 3, 5" in (listed := lab.control("roi", "list")) and "threshold" in listed
    lab.put("reference", 0)
    assert "reference" not in bridge.log
    lab.put("reference", 1)
    lab.expect({"c:first": "15", "reference": "0", f"{roi}:rect": "4 1 2 3 5"})

    lab.run("pvput", "C:control:exposure", "2000")
    wait_until(lambda: lab.control("control", "get", "exposure") == "2000\n", "the exposure")
    daemon.process.send_signal(signal.SIGSTOP)  # So two writes come while the first is under way.
    lab.run("sh", "-c", "for value in 103 104 105; do caput C:control:gain $value; done")
    daemon.process.send_signal(signal.SIGCONT)
    lab.expect({"control:gain": "105"})
    lab.control("control", "set", "gain=150")
    lab.expect({"control:gain": "150"})

    lab.put(f"{roi}:rect", 100, 0, 30, 5)
    lab.put("control:exposure", "nan")
    assert lab.get(f"{roi}:rect", "control:exposure") == [
        "4 1 2 3 5 WRITE MAJOR",
        "2000 WRITE MAJOR",
    ]
    assert "in vain" in bridge.log
    for name in (f"{roi}:max", "control:exposure.DRVH", "control:exposure.ASG"):
        assert "Write access denied" in lab.put(name, 5)

    lab.put(f"{roi}:rect", 0, 0, 9, 5)  # The profile outgrows its waveform.
    lab.expect({f"{roi}:profile_x": f"9 {GOOD}", f"{roi}:rect": "4 0 0 9 5"})
    daemon.stop()
    lab.expect({"control:gain": "150 COMM INVALID", f"{roi}:rect": "4 0 0 9 5 COMM INVALID"})


def test_the_daemons_certificate_is_verified(lab):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cam1"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    run("openssl", *request.split(), cwd=lab.folder)
    lab.start_daemon(SYNTHETIC, http="cert_file = cert.pem\nkey_file = key.pem\n")
    options = ("--http", "https://127.0.0.1:7480", "--allow-writes")
    lab.start_bridge(*options, sign="is not trusted").stop()
    lab.start_bridge(*options, "--ca-file", "cert.pem")
    lab.put("control:gain", 120)
    assert lab.get("control:gain") == ["120"]


def test_a_bad_command_line_names_its_fault(lab, build):
    for options, status, words in [
        ("", 64, "--prefix CAM1:"),
        ("-p A.B", 64, "'A.B' will not do"),
        ("-p A --allow-writes", 64, "needs --http"),
        ("-p A --max-rate 0", 64, "--max-rate takes a number"),
        ("-p A run.jsonl", 64, "a recording cannot be served"),
        ("-p A --token secret", 64, "other users can read"),
        ("-p A -H 127.0.0.1:7480 --token-file absent", 77, "cannot read the token in absent"),
    ]:
        assert words in lab.run(build / "roicast-epics", *options.split(), status=status)


def test_it_is_installed_with_a_valid_unit_and_a_page_that_has_every_option(lab, build, tmp_path):
    prefix = tmp_path / "prefix"
    make = ["make", f"BUILD={build}", f"PREFIX={prefix}"]
    run(*make, "install-epics")
    options = set(re.findall(r"--[a-z-]+", lab.run(prefix / "bin/roicast-epics", "--help")))
    page = run("groff", "-man", "-Tascii", "-P-cbou", prefix / "share/man/man1/roicast-epics.1")
    assert len(options) > 8 and options == set(re.findall(r"--[a-z-]+", page))
    unit = prefix / "lib/systemd/system/roicast-epics@.service"
    assert "roicast" not in run("systemd-analyze", "verify", "--man=no", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=35", unit)
    run(*make, "uninstall")
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []
