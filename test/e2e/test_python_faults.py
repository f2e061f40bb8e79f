"""Python plugins that raise, die, hang, print, leak or are slow cost nothing but their fields."""

import base64
import re
import signal
from pathlib import Path

import pytest
from harness import TcpClient, free_port, wait_until
from protocol import assert_accounted, of_type
from scenes import roi_settings, synthetic, tcp

ROI = roi_settings({"a": {"rect": (1, 2, 8, 4), "measure": "stats, own"}})
RETURN = "\nreturn {'v': roi.seq, 'pid': roi.seq * 0 + os.getpid(), 'line': frames[:, 0] | 1}"
FAULTS = {
    "raises": ("raise ValueError(roi.seq)", "ValueError: ["),
    "crashes": ("import ctypes; ctypes.string_at(0)", "Segmentation fault\n"),
    "exits": ("os._exit(3)", None),
    "hangs": ("time.sleep(1000)", 'own.py", line 5 in measure'),
    "shape": ("return {'v': frames, 'pid': roi.seq, 'line': frames[:, 0]}", "field 'v': its shape"),
    "type": ("return {'v': roi.seq / 2, 'pid': 0, 'line': 0}", "field 'v': its type is float64"),
    "name": ("return {'v': roi.seq, 'pid': roi.seq}", "field 'line': it is missing"),
}


def values_in(messages, field="v"):
    """Of a run in which every frame has its built-in results."""
    assert_accounted(messages)
    assert not of_type(messages, "gap")
    frames = of_type(messages, "frame")
    assert all(frame["rois"]["a"]["count"] == 32 for frame in frames)
    assert all(frame["rois"]["a"]["v"] in (None, frame["seq"]) for frame in frames)
    return [frame["rois"]["a"][field] for frame in frames]


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def read_value(client):
    return wait_until(lambda: client.read_until("frame")["rois"]["a"]["pid"], "a result")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_source_without_a_rate_loses_only_the_calls_that_fail(start, python_plugin, fault):
    action, sign = FAULTS[fault]
    settings = python_plugin(f"if roi.seq[0] in (3, 6): {action}" + RETURN, timeout_ms=400)
    daemon = start(settings | ROI | synthetic(frames=9) | {"pipeline.max_batch": 1}).wait()
    assert values_in(daemon.messages()) == [0, 1, 2, None, 4, 5, None, 7, 8]
    lines = map(base64.b64decode, values_in(daemon.messages(), "line")[2:5])
    assert [any(line) for line in lines] == [True, False, True]
    assert sign is None or daemon.log.count(sign) == 1
    is_restarted = fault in ("crashes", "exits", "hangs")
    assert len(set(values_in(daemon.messages(), "pid")) - {None}) == (3 if is_restarted else 1)


def test_a_source_without_a_rate_waits_for_a_slow_one(start, python_plugin):
    """A whole batch would overrun."""
    settings = python_plugin("time.sleep(0.04 * len(frames))" + RETURN, timeout_ms=350)
    settings |= ROI | synthetic(frames=24) | {"pipeline.ring_frames": 20}
    assert values_in(start(settings).wait().messages()) == list(range(24))


@pytest.mark.slow
@pytest.mark.parametrize("top", ["", "os.path.exists('ran') and os._exit(1); open('ran', 'w')"])
def test_a_source_without_a_rate_gets_past_one_that_always_dies(start, python_plugin, top):
    settings = python_plugin("if roi.seq[0]: os._exit(1)" + RETURN, top=top)
    daemon = start(settings | ROI | synthetic(frames=500)).wait()
    assert values_in(daemon.messages()) == [0] + [None] * 499
    assert daemon.log.count("starts again") < 15


@pytest.mark.parametrize(
    "fault", ["raises", "crashes", pytest.param("hangs", marks=pytest.mark.slow)]
)
@pytest.mark.whole_pipeline
def test_a_live_source_loses_no_frame_and_status_counts(serve, api, python_plugin, tmp_path, fault):
    """The ring lasts for 1.28 s, which is less than the timeout. A second plugin is not harmed."""
    port, flag = free_port(), tmp_path / "flag"
    settings = python_plugin(f"if os.path.exists('flag'): {FAULTS[fault][0]}" + RETURN)
    settings |= python_plugin("return {'w': roi.seq}", name="good") | ROI | tcp(port)
    settings |= {"pipeline.ring_frames": 64, "plugin.own.timeout_ms": 2000}
    daemon = serve(settings | {"roi.a.measure": "stats, own, good"} | synthetic(fps=50))
    client = TcpClient(port, daemon)
    read_value(client)
    flag.touch()
    wait_until(lambda: api.get("status")["plugin_errors"] > 20, "null fields")
    flag.unlink()
    while client.read_until("frame")["rois"]["a"]["v"] is not None:
        pass
    while (last := client.read_until("frame"))["rois"]["a"]["v"] is None:
        pass

    rois = [frame["rois"]["a"] for frame in of_type(client.seen, "frame")]
    nulls = sum(roi["v"] is None for roi in rois)
    assert not of_type(client.seen, "gap") and last["rois"]["a"]["v"] == last["seq"]
    assert all(roi["count"] == 32 and roi["w"] is not None for roi in rois)
    assert api.get("status")["plugin_errors"] == nulls
    assert api.metrics()["plugin_errors_total"] == nulls


@pytest.mark.slow
def test_a_source_that_has_ended_does_not_stall_while_its_frames_wait(start, python_plugin):
    settings = python_plugin("time.sleep(0.1 * len(frames))" + RETURN) | ROI
    daemon = start(settings | synthetic(frames=25) | {"source.stall_timeout_ms": 1000}).finish()
    assert values_in(daemon.messages()) == list(range(25)) and "stalled" not in daemon.log


@pytest.mark.slow
def test_the_pause_grows_and_the_first_text_is_run(serve, python_plugin, tmp_path):
    daemon = serve(python_plugin("if roi.seq[0]: os._exit(7)" + RETURN) | ROI)
    (tmp_path / "own.py").write_text("broken(")
    daemon.wait_for_log("within 0.8 s")
    pauses = re.findall(r"ended with status 7; .* within (.*) s", daemon.log)
    assert pauses[:4] == ["0.1", "0.2", "0.4", "0.8"]


@pytest.mark.slow
def test_one_that_only_raises_is_started_again(serve, python_plugin):
    port = free_port()
    top = "is_first = not os.path.exists('ran'); open('ran', 'w')"
    settings = python_plugin("assert not (is_first and roi.seq[0])" + RETURN, top=top)
    daemon = serve(settings | ROI | tcp(port))
    daemon.wait_for_log("every call raises")
    assert read_value(TcpClient(port, daemon)) and daemon.log.count("Traceback") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seconds", "fewest", "most"),
    [
        ("0.03", 300, 300),  # Batches make up for a cost for each call.
        ("0.3 * (roi.seq[0] <= 50 <= roi.seq[-1])", 300, 300),  # The ring rides out one slow call.
        ("0.04 * len(frames)", 20, 100),
        ("0.8", 0, 0),  # The ring cannot wait for even one frame.
    ],
)
def test_a_slow_one_gets_the_frames_that_it_can_take(start, python_plugin, seconds, fewest, most):
    settings = python_plugin(f"time.sleep({seconds})" + RETURN, timeout_ms=5000)
    messages = start(settings | ROI | synthetic(fps=100, frames=300)).wait().messages()
    values = values_in(messages)
    assert len(values) == 300 and fewest <= 300 - values.count(None) <= most
    tables = [status["latency_us"] for status in of_type(messages, "status")]
    slowest = max(table["plugin_own"]["max"] for table in tables if "plugin_own" in table)
    assert slowest >= float(seconds.split()[0]) * 1e6


def test_its_output_goes_to_the_log_and_is_limited(start, python_plugin):
    settings = python_plugin("print('x' * 100000, *range(500), sep='\\n')" + RETURN)
    daemon = start(settings | ROI | synthetic(frames=50)).wait()
    assert values_in(daemon.messages()) == list(range(50))
    assert "plugin own: 7\n" in daemon.log and daemon.log.count("the rest is left out") == 1


@pytest.mark.slow
def test_one_that_leaks_is_started_again(start, python_plugin):
    top = "import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1)); kept = []"
    settings = python_plugin("kept.append(np.ones(10**6))" + RETURN, top=top)
    wrapper = ["prlimit", f"--as={600 << 20}:unlimited"]
    settings |= ROI | synthetic(fps=50, frames=150)
    daemon = start(settings, wrapper=wrapper, env={"OPENBLAS_NUM_THREADS": "1"}).wait()
    assert "it has taken half of the memory that was free" in daemon.log
    assert len(set(values_in(daemon.messages(), "pid")) - {None}) > 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_daemon(start, python_plugin, number):
    """Not even one that hangs, on a source that waits for it; nor its own child."""
    top = "import subprocess; own = subprocess.Popen(['sleep', '1000'])"
    body = "if roi.seq[0]: print('pids', os.getpid(), own.pid); time.sleep(1000)" + RETURN
    daemon = start(python_plugin(body, top=top, timeout_ms=3600000) | ROI | synthetic())
    daemon.wait_for_log("pids")
    pids = re.search(r"pids (\d+) (\d+)", daemon.log).groups()
    assert all(map(is_running, pids))
    daemon.stop(0 if number == signal.SIGTERM else -number, number)
    wait_until(lambda: not any(map(is_running, pids)), "the children to end")
