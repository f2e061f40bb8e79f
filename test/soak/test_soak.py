"""The real daemon at 500 Hz for a long time. In each round its clients come and go while its ROIs
change; between the rounds they are all gone, and what it still holds is counted."""

import collections
import concurrent.futures
import functools
import os
import random
import time

import pytest
import readers
from api import Api
from broker import Broker
from harness import UdpClient, free_port
from job import FPS, FRAMES, WHEN
from keeper import TOPIC, Keeper, job_text
from scenes import raw_source, rule, section, tcp, to_file, udp
from vitals import assert_flat, early_and_late, vitals_at_rest

SECONDS = int(os.environ.get("SOAK_SECONDS", 1800))
ROUNDS = max(SECONDS // 30, 4)
TCP_VISITORS = 3
QUOTA_MB = 1


def settings_for(folder, ports, witness_port, udp_client, broker):
    (folder / "frames.raw").write_bytes(FRAMES.tobytes())
    (folder / "job.ini").write_text(job_text(0))
    settings = raw_source(FRAMES, "frames.raw", fps=FPS, loop="yes")
    settings |= section("daemon", trace_file="trace.json", trace_mb=1)
    settings |= rule(WHEN, clip_before=10, clip_after=10, clip_quota_mb=QUOTA_MB)
    for encoding, port in ports.items():
        settings |= tcp(port, encoding, encoding=encoding, queue_kb=32)
    # These two are never to be dropped, however long a busy machine keeps them waiting.
    settings |= tcp(witness_port, "witness", queue_kb=65536)
    settings |= to_file("results.bin", encoding="binary", queue_kb=65536)
    settings |= udp(udp_client, rois="beam", delay_ms=10)
    return settings | broker.output(topic=TOPIC, messages="frame, gap, event, status", every=25)


def repeat(visit, seed, deadline):
    dice, counts = random.Random(seed), collections.Counter()
    while time.monotonic() < deadline:
        counts += visit(dice)
    return counts


def play_round(pool, keeper, ports, number, deadline):
    """Returns the totals of each kind of visitor."""
    tcp_visit = functools.partial(readers.visit_tcp, ports, keeper.layouts)
    visits = [("TCP visitors", tcp_visit)] * TCP_VISITORS
    visits += [("HTTP", functools.partial(readers.visit_http, keeper.api, keeper.layouts))]
    visits += [("Changes", keeper.change)]
    running = [
        (name, pool.submit(repeat, visit, f"{number} {index}", deadline))
        for index, (name, visit) in enumerate(visits)
    ]
    totals = collections.defaultdict(collections.Counter)
    totals["Changes"] += keeper.restart_broker(away_s=number % 3) + keeper.freeze()
    for name, future in running:
        totals[name] += future.result()
    return totals


def assert_books_agree(file, status, totals, log):
    """The file has the run from seq 0, so it has all that the daemon's last status counts."""
    assert file.end["frames"] == file.counts["frame"]
    assert status["dropped"]["camera"] > 0
    for cause in ("camera", "ring_full"):
        assert status["dropped"][cause] <= file.counts[cause]
    assert totals["TCP visitors"]["sent_away"] <= log.count("it is too far behind to be given")
    assert totals["UDP"]["frame"] and totals["MQTT"]["frame"] and status["clips"]["saved"]
    assert not file.counts["slow_client"] and not file.counts["output_error"]
    assert file.next_seq > 0.9 * FPS * SECONDS and file.counts["frame"] > 0.8 * file.next_seq


def report(totals, history, cpu_share):
    print(f"\n{SECONDS} s at {FPS} Hz in {ROUNDS} rounds, with {cpu_share:.0%} of a core in all")
    for name, counts in totals.items():
        print(f"{name}:", ", ".join(f"{count} {key}" for key, count in sorted((+counts).items())))
    for name, vitals in zip(("First quarter", "The rest"), early_and_late(history), strict=True):
        print(f"{name}, at most:", ", ".join(f"{n} {key}" for key, n in vitals._asdict().items()))
    print("Resident kB after each round:", *(vitals.resident_kb for vitals in history))


@pytest.fixture
def broker(tools, tmp_path):
    assert (tools / "mosquitto/installed").exists(), "scripts/test installs mosquitto"
    with Broker(tools / "mosquitto/usr", tmp_path) as real:
        yield real.start()


@pytest.mark.timeout(SECONDS + 600)
def test_it_holds_no_more_at_the_end_and_accounts_for_every_frame(start, broker, tmp_path, capsys):
    api, udp_client = Api(tmp_path), UdpClient()
    ports, witness_port = {"json": free_port(), "binary": free_port()}, free_port()
    settings = api.settings | settings_for(tmp_path, ports, witness_port, udp_client, broker)
    daemon = api.attach(start(settings, file="job.ini"))
    keeper, began = Keeper(daemon, api, broker, tmp_path), time.monotonic()
    totals, history = collections.defaultdict(collections.Counter), []

    # The daemon goes first, which ends every reader that is still there after a failure.
    with concurrent.futures.ThreadPoolExecutor(TCP_VISITORS + 4) as pool, daemon:
        has_stopped = lambda: daemon.process.returncode is not None  # noqa: E731
        stayers = {
            "TCP witness": pool.submit(
                readers.stay_to_the_end, witness_port, "json", keeper.layouts
            ),
            "UDP": pool.submit(readers.receive_udp, udp_client, keeper.layouts, has_stopped),
        }
        for number in range(1, ROUNDS + 1):
            deadline = began + SECONDS * number / ROUNDS
            for name, counts in play_round(pool, keeper, ports, number, deadline).items():
                totals[name] += counts
            history.append(vitals_at_rest(daemon.process.pid, history[0] if history else None))
            readers.check_clips(tmp_path / "clips/hot", QUOTA_MB)
            for name, future in stayers.items():
                assert not future.done(), f"{name} has left: {future.result()}"
        status = api.get("status")
        daemon.stop()
        totals |= {name: future.result() for name, future in stayers.items()}

    keeper.read_broker()
    keeper.read_file(keeper.results_path)
    totals |= {"MQTT": keeper.mqtt_counts, "File": keeper.file.counts}
    totals["Clips"] = collections.Counter(status["clips"])
    with capsys.disabled():
        report(totals, history, sum(os.times()[:4]) / (time.monotonic() - began))
    assert_books_agree(keeper.file, status, totals, daemon.log)
    assert_flat(history)
