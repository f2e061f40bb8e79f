"""Each planted fault must fail a program that `make check-cuda` runs, here built with TSan."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SLOT, BACKEND = "cuda/batch_slot.c", "cuda/backend.c"
SIGNAL = "wake_signal(context->listener->wake);"
# Whichever comes first: the race, or the wrong sum that it leads to.
RACE = "ThreadSanitizer: data race|== expected"
# Results are right without these, so only the virtual clock misses them.
TIMING_WAITS = {
    "wait_for(ahead->uploaded, stream, err)": "FAILED.*stage_times",
    "wait_for(slot->finished, stream, err)": "FAILED.*wakes_the_listener",
}


def at_each(path, pattern, replacement):
    """One mutant for each match, so that a wait or barrier added later is covered too."""
    text = (ROOT / path).read_text()
    for match in re.finditer(pattern, text):
        line = text.count("\n", 0, match.start()) + 1
        yield f"{path}:{line}", text[: match.start()] + replacement(match) + text[match.end() :]


def edited(path, *pairs):
    text = (ROOT / path).read_text()
    for old, new in pairs:
        assert old in text, f"{path} no longer has: {old}"
        text = text.replace(old, new)
    return text


def on_producer(match):
    stage = {"uploaded": "UPLOAD", "computed": "COMPUTE"}[match[1]]
    return f"wait_for(slot->{match[1]}, stream_of(slot, BACKEND_{stage}), err)"


def mutants():
    wait = r"wait_for\(slot->(uploaded|computed), stream, err\)"
    for place, text in at_each(SLOT, wait, lambda _: "true"):
        yield f"wait removed at {place}", SLOT, text, RACE
    for place, text in at_each(SLOT, wait, on_producer):
        yield f"wait on the producer's stream at {place}", SLOT, text, RACE
    for kernels in sorted(ROOT.glob("cuda/*.cu")):
        path = f"cuda/{kernels.name}"
        for place, text in at_each(path, r"__syncthreads\(\);", lambda _: ";"):
            yield f"__syncthreads removed at {place}", path, text, "__syncthreads"

    unasked = ("cudaEventQuery(slot->finished)", "cudaSuccess")
    yield "results read before their event", BACKEND, edited(BACKEND, unasked), RACE

    fewer = ("% BATCH_SLOTS", "% (BATCH_SLOTS - 1)")
    yield "batch slot reused early", BACKEND, edited(BACKEND, fewer), f"{RACE}|not ready"

    process = "src/pipeline/process.c"
    at_submit = (
        "process->batch_count++;",
        "process->batch_count++; queue_pop(&process->ring->queue, count);",
    )
    not_later = ("ring_pop_until(process->ring,", "(void)(")
    yield "ring slot reused early", process, edited(process, at_submit, not_later), RACE

    short = edited(BACKEND, ("BATCH_SLOTS * max_batch + 1", "BATCH_SLOTS * max_batch"))
    yield "no device slot for the previous frame", BACKEND, short, f"{RACE}|differ"

    timed = edited(SLOT, (SIGNAL, "float ms; cudaEventElapsedTime(&ms, NULL, NULL);" + SIGNAL))
    yield "cudaEventElapsedTime in a host function", SLOT, timed, "inside a host function"


MUTANTS = list(mutants())


@pytest.fixture
def run_with(build, tmp_path):
    def run(path, text, program="test_streams", *arguments):
        mutant = tmp_path / Path(path).name
        mutant.write_text(text)
        make = [
            "make",
            "-s",
            "mutant",
            f"ORIGINAL={path}",
            f"MUTANT={mutant}",
            f"PROGRAM={program}",
            f"BUILD={os.path.relpath(build, ROOT)}",
        ]
        subprocess.run(make, cwd=ROOT, env=os.environ | {"MAKEFLAGS": ""}, check=True)
        command = [f"{mutant}.test", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


def test_every_wait_and_barrier_has_its_mutants():
    sources = "".join(path.read_text() for path in ROOT.glob("cuda/*"))
    names = [name for name, *_ in MUTANTS]
    assert sources.count("cudaStreamWaitEvent(") == 1
    removed = sum("wait removed" in name for name in names)
    assert removed + len(TIMING_WAITS) == len(re.findall(r"\bwait_for\(", sources)) - 1 > 0
    assert sum("__syncthreads" in name for name in names) == sources.count("__syncthreads") > 0
    assert "__syncwarp" not in sources


@pytest.mark.parametrize("path", [SLOT, "cuda/moments.cu"])
def test_the_same_steps_without_a_fault_pass(run_with, path):
    result = run_with(path, (ROOT / path).read_text())
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("name", "path", "text", "symptom"), MUTANTS, ids=[m[0] for m in MUTANTS])
def test_a_planted_fault_is_caught(run_with, name, path, text, symptom):
    result = run_with(path, text)
    output = result.stdout + result.stderr
    assert result.returncode != 0 and re.search(symptom, output), f"{name}:\n{output}"


@pytest.mark.parametrize(
    ("path", "old", "new", "symptom"),
    [
        *[(SLOT, wait, "true", symptom) for wait, symptom in TIMING_WAITS.items()],
        (SLOT, SIGNAL, "", r"FAILED.*wakes_the_listener"),
        (BACKEND, "prepared->context.callbacks > 0", "false", "FAILED.*outlasts|use-after-free"),
        ("cuda/device.c", "? most_urgent :", "? least_urgent :", "stuck on the GPU"),
        (BACKEND, "!device_wait(device, &reason)", "false", f"still has work|{RACE}"),
        (
            "cuda/device.c",
            "&&\n           device_wait_for(device, SETUP_STREAM, err);",
            ";",
            "still has work",
        ),
    ],
    ids=[
        "uploads at once",
        "early callback",
        "no wake-up",
        "no wait for a callback",
        "no priority",
        "no wait before teardown",
        "no wait for the plan",
    ],
)
def test_a_fault_of_timing_is_caught_on_the_virtual_clock(run_with, path, old, new, symptom):
    result = run_with(path, edited(path, (old, new)), "test_overlap")
    assert result.returncode != 0 and re.search(symptom, result.stdout + result.stderr)


@pytest.mark.parametrize("command", [("roicastd", "--self-test"), ("gpu_bench", "--smoke")])
def test_what_runs_on_a_real_gpu_notices_a_wrong_sum(run_with, command):
    path = "cuda/moments.cu"
    result = run_with(path, edited(path, ("moments.wy = wy;", "moments.wy = wy ^ 1;")), *command)
    assert result.returncode == 1
    assert re.search("differs? from the scalar reference", result.stdout + result.stderr)
