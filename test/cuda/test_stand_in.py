"""The stand-in catches each mistake that it claims to."""

import os
import subprocess

import pytest


@pytest.fixture
def misuse(build):
    def run(sanitizer, name, seed=7, fails_pinned_reads=True):
        env = os.environ | {"CUDASIM_SEED": str(seed)}
        if not fails_pinned_reads:
            env["CUDASIM_COUNT_PINNED_READS"] = "1"
        command = [build / sanitizer / "misuse", name]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_correct_use_passes(misuse, sanitizer):
    result = misuse(sanitizer, "nothing")
    assert (result.returncode, result.stdout) == (0, "256\n"), result.stderr


@pytest.mark.parametrize(
    ("sanitizer", "name", "report"),
    [
        ("asan", "default-stream", "cudaMemcpyAsync uses the default stream"),
        ("asan", "blocking-stream", "waits for the default stream"),
        ("asan", "pageable-copy", "is given pageable memory"),
        ("asan", "long-copy", "runs past the end of an allocation"),
        ("asan", "call-in-host-function", "cudaEventQuery is called inside a host function"),
        ("asan", "host-reads-device", "host access to device memory"),
        ("tsan", "host-reads-device", "host access to device memory"),
        ("tsan", "host-reads-early", "ThreadSanitizer: data race"),
        ("tsan", "capture-reads-pinned", "the capture thread reads 1 bytes of pinned memory"),
        ("asan", "process-copies-pinned", "the process thread reads 4096 bytes of pinned memory"),
        ("tsan", "process-copies-pinned", "the process thread reads 4096 bytes of pinned memory"),
        ("tsan", "streams-unordered", "ThreadSanitizer: data race"),
        ("asan", "misaligned", "misaligned address"),
        ("asan", "past-the-end", "AddressSanitizer: heap-buffer-overflow"),
        ("tsan", "past-the-end", "outside the device memory that it was given"),
        ("tsan", "two-blocks", "two blocks write"),
        ("tsan", "shared-race", "shared memory with no __syncthreads"),
        ("asan", "skipped-barrier", "only 40 of a block's 64 threads"),
        ("asan", "two-barriers", "two different __syncthreads"),
        ("asan", "skipped-shuffle", "only 16 lanes of a warp"),
        ("asan", "two-shuffles", "different shuffles"),
        ("asan", "many-threads", "beyond the TX2's limits"),
        ("asan", "tall-grid", "beyond the TX2's limits"),
        ("asan", "malloc-streaming", "cudaMalloc allocates, frees or blocks while streaming"),
        ("asan", "pin-streaming", "cudaHostAlloc allocates"),
        ("asan", "event-streaming", "cudaEventCreate allocates"),
        ("asan", "stream-sync-streaming", "cudaStreamSynchronize allocates, frees or blocks"),
        ("asan", "event-sync-streaming", "cudaEventSynchronize allocates, frees or blocks"),
        ("asan", "device-sync-streaming", "cudaDeviceSynchronize allocates, frees or blocks"),
        ("asan", "heap-streaming", "host memory for a test is allocated while streaming"),
        ("asan", "no-flags", "comes before cudaSetDeviceFlags"),
        ("asan", "early-free", "cudaFree is called while a stream still has work"),
        ("asan", "heap-leak", "LeakSanitizer: detected memory leaks"),
        ("asan", "event-leak", "0 allocations, 0 streams and 1 events were leaked"),
        ("asan", "stream-leak", "0 allocations, 1 streams and 0 events were leaked"),
        ("asan", "device-leak", "1 allocations, 0 streams and 0 events were leaked"),
    ],
)
def test_a_mistake_fails_and_the_seed_is_printed(misuse, sanitizer, name, report):
    result = misuse(sanitizer, name)
    assert result.returncode != 0 and report in result.stderr, result.stderr
    assert "CUDASIM_SEED=7\n" in result.stderr


def test_reads_of_pinned_memory_can_be_counted_and_other_threads_may_read(misuse):
    result = misuse("asan", "process-copies-pinned", fails_pinned_reads=False)
    assert result.returncode == 0 and "pinned memory 1 times, for 4096 bytes" in result.stderr
    result = misuse("asan", "another-copies-pinned")
    assert result.returncode == 0 and "pinned" not in result.stderr


def test_threads_and_blocks_run_in_an_order_that_the_seed_decides(misuse):
    orders = [misuse("asan", "thread-order", seed).stdout.split() for seed in (1, 1, 2, 3, 4, 5)]
    tickets = [list(map(int, order)) for order in orders]
    assert all(sorted(order) == list(range(256)) for order in tickets)
    assert tickets[0] == tickets[1] != tickets[2]
    assert len({order[0] // 64 for order in tickets}) > 1, "blocks"
    assert len({order[64 * block] // 32 % 2 for order in tickets for block in range(4)}) > 1, (
        "warps"
    )
    assert len({order[0] % 32 for order in tickets}) > 1, "lanes"


def test_production_code_knows_nothing_of_it(root):
    sources = [path for folder in ("src", "cuda") for path in (root / folder).rglob("*.*")]
    assert len(sources) > 50
    assert not [path for path in sources if "cudasim" in path.read_text().lower()]
