"""The whole daemon, when the GPU or an allocation fails. ASan and the stand-in report leaks."""

import itertools
import re

import pytest
from harness import TcpClient, free_port
from protocol import assert_accounted, of_type
from scenes import assert_results, random_frames, raw_source, section, synthetic, tcp

CUDA = {"pipeline.backend": "cuda", "pipeline.ring_frames": 8}
PROFILES = pytest.mark.parametrize("profile", ["discrete", "tx2"])


@pytest.mark.parametrize(("group", "fewest"), [("cuda", 80), ("memory", 15)])
def test_each_call_of_a_run_fails_in_turn(start, group, fewest):
    roi = section("roi.a", rect=(0, 0, 9, 9), measure="stats, profile_x")
    for number in itertools.count(1):
        daemon = start(synthetic(frames=1) | CUDA | roi, env={"CUDASIM_FAIL": f"{group}:{number}"})
        status = daemon.process.wait(60)
        if "simulated failure" not in daemon.log:
            assert status == 0 and number > fewest
            return
        if "measured 1 frame" in daemon.log:  # The call was one of the teardown's.
            assert status == 0
            continue
        assert status == 1 and not of_type(daemon.messages(), "frame"), daemon.log
        assert re.search(r"(?m)^error: .*cannot \w+ .+\n\Z", daemon.log), daemon.log


def test_auto_takes_the_cpu_with_a_warning_when_the_gpu_cannot_run_a_kernel(start):
    settings = synthetic(frames=1) | {"pipeline.backend": "auto"}
    assert "back end: cuda (SIMULATED" in start(settings).finish().log
    daemon = start(settings, env={"CUDASIM_FAIL": "cudaLaunchKernel:1"}).finish()
    assert re.search("warning: back end: cpu .* because .*cannot launch a kernel", daemon.log)


@pytest.mark.parametrize(("memory", "status"), [("copy", 1), ("mapped", 0)])
def test_a_device_ring_that_does_not_fit_is_named_and_mapped_has_none(start, memory, status):
    settings = synthetic(frames=1, size="1024x512") | section(
        "pipeline", backend="cuda", memory=memory, ring_frames=32, max_batch=2
    )
    daemon = start(settings, env={"CUDASIM_DEVICE_BYTES": str(3 << 20)}).finish(status)
    said = r"7 frames \(\d MiB\) can be in flight; lower pipeline.max_batch: .*out of memory"
    assert bool(re.search(said, daemon.log)) == (memory == "copy"), daemon.log


def test_a_driver_that_is_too_old_is_named(start):
    daemon = start(synthetic(frames=1) | CUDA, env={"CUDASIM_DRIVER": "9010"}).finish(1)
    assert "needs a driver for CUDA 10, and the one here is for 9.1" in daemon.log
    assert "group video" not in daemon.log


def run_until_failure(start, memory, env):
    frames, port = random_frames(40, 24, 5), free_port()
    settings = (
        raw_source(frames) | CUDA | tcp(port) | section("pipeline", max_batch=2, memory=memory)
    )
    daemon = start(settings, env=env)
    client = TcpClient(port, daemon)
    daemon.feed(frames[:1].tobytes())
    client.read_until("frame")
    daemon.feed(frames[1:].tobytes())

    messages = client.read_to_end()
    assert 0 < assert_accounted(messages) == messages[-1]["frames"] < len(frames)
    assert_results(messages, frames)
    assert f"error: {messages[-1]['error']}\n" in daemon.wait(1).log
    return messages[-1]["error"]


@PROFILES
@pytest.mark.parametrize("memory", ["copy", "mapped"])
@pytest.mark.parametrize("kernel", [3, 4, 9])
def test_a_sticky_error_sends_no_wrong_result_and_exits_1(start, profile, memory, kernel):
    env = {"CUDASIM_PROFILE": profile, "CUDASIM_FAULT": str(kernel)}
    assert "illegal address (error 700)" in run_until_failure(start, memory, env)


@PROFILES
def test_so_does_a_stuck_batch(start, profile):
    env = {"CUDASIM_PROFILE": profile, "CUDASIM_HANG": "9"}
    assert "stuck on the GPU for 5 seconds" in run_until_failure(start, "copy", env)


def test_the_self_test_names_the_device_and_can_fail(start):
    daemon = start(arguments=["--self-test"], env={"CUDASIM_FAULT": "30"}).finish(1)
    assert re.search(r"FAILED   cuda \(SIMULATED .*illegal address", daemon.out.decode())
