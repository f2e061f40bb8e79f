"""Ten daemons, one real broker and one real Prometheus, on the files that conf/ ships."""

import json
import re
import shutil
import signal
import socket
import subprocess
import urllib.parse
import urllib.request

import pytest
from harness import ROOT, Daemon, free_port, run, wait_until
from scenes import rule, section, to_file

TOKEN = "one-token-for-the-whole-fleet"


@pytest.fixture
def prometheus(tools, tmp_path):
    """Starts it on these targets, and returns a function that answers queries."""
    program = tools / "prometheus/usr/bin/prometheus"
    if not program.exists():
        pytest.skip("no Prometheus")
    address, servers = f"127.0.0.1:{free_port()}", []

    def ask(query):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return [sample["metric"] for sample in json.load(answer)["data"]["result"]]

    def start(targets):
        for path in ROOT.glob("conf/prometheus*.yml"):
            shutil.copy(path, tmp_path)
        (tmp_path / "roicast-targets.yml").write_text(f"- targets: {json.dumps(targets)}\n")
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        servers.append(Daemon([program, *options, f"--web.listen-address={address}"], {}, tmp_path))
        servers[0].wait_for_log("ready to receive web requests")
        return ask

    yield start
    for server in servers:
        server.__exit__()


def test_each_fault_in_a_fleet_is_seen_and_only_there(start, broker, prometheus, tmp_path):
    (tmp_path / "roicast-token").write_text(f"{TOKEN}\n")
    (tmp_path / "file").touch()
    faults = {
        "good": {},
        "fine": {},
        "stopped": {},
        "crashed": {},
        "mistyped": {},
        "hot": {"roi.part.rect": "0, 0, 64, 48"},
        "blind": section("source", type="v4l2", path=tmp_path / "absent"),
        "choked": to_file(queue_kb=1) | section("roi.wide", rect="0,0,32,32", measure="pixels"),
        "diskless": rule("part.max > 1300", for_frames=1, clip_before=0, clip_after=0)
        | {"rule.hot.clip_dir": "file/clips", "roi.part.rect": "0, 0, 1, 1"},
        "lonely": {"output.fleet.address": f"127.0.0.1:{free_port()}"},
    }
    addresses = {name: f"127.0.0.1:{free_port()}" for name in faults}
    ask = prometheus(list(addresses.values()))
    watcher, boards = broker.start().subscribe(), {}
    for name, fault in faults.items():
        shutil.copy(ROOT / "conf/fleet.ini", tmp_path / f"{name}.ini")
        settings = broker.output() | section("http", address=addresses[name])
        settings |= {"http.token_file": "roicast-token", "pipeline.ring_frames": 2048}
        settings |= section("source", size="64x48") | {"roi.part.rect": "0, 0, 8, 8"}
        boards[name] = start(settings | fault, file=f"{name}.ini", stdout=subprocess.PIPE)

    topics = {name: f"roicast/{socket.gethostname()}/{name}" for name in faults if name != "lonely"}
    for topic in topics.values():
        watcher.wait_for(f"{topic}/status")
    boards["stopped"].stop()
    boards["crashed"].stop(-signal.SIGKILL, signal.SIGKILL)
    (tmp_path / "mistyped.ini").write_text("[rule hot]\nwen = part.max > 1\n")
    boards["mistyped"].process.send_signal(signal.SIGHUP)

    expected = {
        ("RoicastDown", "stopped"),
        ("RoicastDown", "crashed"),
        ("RoicastReloadRefused", "mistyped"),
        ("RoicastRuleRaised", "hot"),
        ("RoicastNoFrames", "blind"),
        ("RoicastLosingFrames", "choked"),
        ("RoicastRuleRaised", "diskless"),
        ("RoicastLosingClips", "diskless"),
        ("RoicastBrokerAway", "lonely"),
    }
    shipped = re.findall(r"alert: (\w+)", (tmp_path / "prometheus-alerts.yml").read_text())
    assert {alert for alert, _ in expected} == set(shipped)
    names = {address: name for name, address in addresses.items()}

    def alerts():
        """Those that wait out their `for` too. A busy machine may cost any board a frame."""
        found = ask('ALERTS{cause!~"camera|ring_full"}')
        return {(alert["alertname"], names[alert["instance"]]) for alert in found}

    wait_until(lambda: alerts() == expected, "the alerts")
    wait_until(lambda: len(ask("irate(roicast_frames_total[1m]) > 0")) >= 7, "the frames")

    late = broker.subscribe()
    for name, topic in topics.items():
        late.wait_for(f"{topic}/online", b"false" if name in ("stopped", "crashed") else b"true")
        late.wait_for(f"{topic}/hello")
        assert json.loads(late.payloads(f"{topic}/hello")[0])["name"] == name
        if name not in ("blind", "diskless"):
            late.wait_for(f"{topic}/rule/hot", b"raised" if name == "hot" else b"cleared")
    assert len(list(tmp_path.glob("clips/hot/*.y4m"))) == 1


@pytest.mark.parametrize(
    ("alert", "series", "seconds"),
    [
        ("RoicastDown", 'up{job="roicast"}', 30),
        ("RoicastNoFrames", 'roicast_source_state{state="streaming"}', 30),
        ("RoicastBrokerAway", "roicast_output_connected", 60),
    ],
)
def test_an_alert_that_waits_fires_in_its_time(prometheus, tools, tmp_path, alert, series, seconds):
    firing = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})'
    checks = [
        {"expr": firing, "eval_time": f"{seconds - 5}s", "exp_samples": []},
        {"expr": firing, "eval_time": f"{seconds}s", "exp_samples": [{"value": 1}]},
    ]
    case = {"input_series": [{"series": series, "values": "0x20"}], "promql_expr_test": checks}
    plan = {"rule_files": [f"{ROOT}/conf/prometheus-alerts.yml"], "evaluation_interval": "5s"}
    (tmp_path / "plan.yml").write_text(json.dumps(plan | {"tests": [case | {"interval": "5s"}]}))
    run(tools / "prometheus/usr/bin/promtool", "test", "rules", tmp_path / "plan.yml")
