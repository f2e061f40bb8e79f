"""Runs a scenario once for each call that it makes, with that call failing."""

import collections
import dataclasses
import itertools
import signal
import subprocess
import traceback
from concurrent.futures import ThreadPoolExecutor

import scenarios
from trial import Aim, ExitedError, Trial

LANE_COUNT = 6
MOST_CALLS = 5000


def judge(job, trial, scenario):
    try:
        scenario(job, trial)
    except ExitedError:
        assert trial.reports("fails"), "it exits without a fault"
        is_first_job = trial.aim.thread == "reload" and "\nmeasuring " not in trial.log
        is_change = trial.aim.thread in ("reload", "process") and not is_first_job
        assert not is_change, "a change that fails ends it"
        scenarios.assert_clear_failure(trial)
    else:
        assert all(map(scenarios.CAUSE.search, scenarios.complaints(trial))), "it names no cause"
    finally:
        trial.end(signal.SIGKILL)
        trial.is_past_the_end = bool(trial.numbers) and not trial.is_struck
    assert "[warn]" not in trial.log, "libevent writes past the log's queue"
    assert trial.reports("has") == ["counted"], "it leaves a thread behind"
    assert not trial.reports("leaks"), "it leaks"


def run_trial(job, scenario, aim):
    """Returns the trial, and what was wrong or None.

    On a busy machine the exit may give up waiting for a thread, and then nothing can be counted. A
    fault that really leaves one behind does so each time."""
    for _ in range(3):
        job.reset()
        trial = Trial(job.injector, aim)
        try:
            judge(job, trial, scenario)
            return trial, None
        except (AssertionError, OSError, ValueError) as error:
            problem = f"{traceback.extract_tb(error.__traceback__)[-1].line}: {error}"
        if "thread behind" not in problem and "leaks thread" not in trial.log:
            break
        aim = dataclasses.replace(aim, numbers=itertools.chain(trial.numbers, aim.numbers))
    return trial, problem


def sweep(jobs, scenario, kind, only=None):
    """Each thread's calls fail in turn, until it makes too few for the next number or there is a
    problem. The jobs work side by side, since many trials wait for the daemon to try again.

    `only` names the threads, if not all. Returns what run_trial did each time."""
    census, problem = run_trial(jobs[0], scenario, Aim(kind, "", itertools.repeat(0)))
    assert not problem, f"{problem}\n{census.log}"
    threads = {thread for thread in census.reports("thread") if not only or thread in only}
    aims = [Aim(kind, thread, itertools.count(1)) for thread in threads]
    ended = set()

    def run_lane(job):
        outcomes = []
        for aim in aims:
            while aim.thread not in ended:
                trial, problem = run_trial(job, scenario, aim)
                outcomes.append((trial, problem))
                assert max(trial.numbers, default=0) < MOST_CALLS, "the sweep does not end"
                if problem:
                    ended.update(threads)
                elif trial.is_past_the_end:
                    ended.add(aim.thread)
        return outcomes

    with ThreadPoolExecutor(len(jobs)) as pool:
        return [outcome for lane in pool.map(run_lane, jobs) for outcome in lane]


def describe(trial, problem, program):
    """With the daemon's part of the last fault's stack by name."""
    frames = "".join(trial.reports("fails")[-1:]).split()
    own = [frame.split("+")[1] for frame in frames if frame.startswith(program.name)]
    command = ["addr2line", "-spfe", program, *own[:5]]
    stack = subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout
    return f"calls {trial.numbers} of {trial.aim.thread}: {problem}\n{stack}{trial.log[-3000:]}"


def assert_sound(outcomes, program):
    """No trial had a problem, and no call was left out. Returns how often each function failed."""
    problems = [(trial, problem) for trial, problem in outcomes if problem]
    assert not problems, "\n".join(describe(*each, program) for each in problems[:3])

    trials = [trial for trial, _ in outcomes]
    for thread in {trial.aim.thread for trial in trials}:
        own = [trial for trial in trials if trial.aim.thread == thread]
        past_the_end = min(trial.numbers[-1] for trial in own if trial.is_past_the_end)
        assert {number for trial in own for number in trial.numbers} >= {*range(1, past_the_end)}
    return collections.Counter(line.split()[0] for own in trials for line in own.reports("fails"))
