"""Runs fuzz targets one after another, each in a temporary folder, and fails on any finding.

With --seconds each explores for that long. Without, it makes a fixed number of runs from a fixed
seed. Each starts from the inputs of seeds.py.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import TARGETS

# Only a hang takes this long, even on a busy machine.
PATIENCE_S = 60


def write_inputs(target, folder):
    """Returns the arguments that name them."""
    (folder / "corpus").mkdir()
    for number, seed in enumerate(target.seeds()):
        (folder / f"corpus/{number:03}").write_bytes(seed)
    lines = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in target.words())
    (folder / "words").write_text("".join(lines))
    return [f"-dict={folder}/words", f"-max_len={target.most_bytes}", f"{folder}/corpus"]


def run(program, options):
    """Returns libFuzzer's exit status and its log."""
    name = program.name.removeprefix("fuzz_")
    target, findings = TARGETS[name], program.parent / "findings"
    findings.mkdir(exist_ok=True)
    # Each run writes its input to a file, which on a disk would take most of its time.
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(prefix="roicast-fuzz-", dir=in_memory) as folder:
        command = [program, f"-timeout={PATIENCE_S}", f"-artifact_prefix={findings}/{name}-"]
        command += ["-print_funcs=0"]
        if options.replay:
            command += [options.replay.resolve()]
        elif options.seconds:
            command += [f"-max_total_time={options.seconds}", *write_inputs(target, Path(folder))]
        else:
            command += ["-seed=1", f"-runs={target.quick_runs}", "-reload=0"]
            command += write_inputs(target, Path(folder))
        (Path(folder) / "work").mkdir()
        # The symboliser would otherwise ask a server for the system's debugging information.
        env = os.environ | {"DEBUGINFOD_URLS": ""}
        result = subprocess.run(
            command, cwd=f"{folder}/work", env=env, capture_output=True, check=False
        )
    log = result.stderr.decode(errors="replace")
    (program.parent / f"{name}.log").write_text(log)
    return result.returncode, log


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("--replay", type=Path, help="run just this input")
    parser.add_argument("--report", type=Path, help="write a TAP report here")
    parser.add_argument("programs", type=Path, nargs="+")
    options = parser.parse_args()

    lines = []
    for number, program in enumerate(options.programs, 1):
        status, log = run(program.resolve(), options)
        lines.append(f"{'not ok' if status else 'ok'} {number} - {program.name}\n")
        if status:
            print("\n".join(log.splitlines()[-80:]))
        figures = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log)
        summary = f" in {int(figures[1]):,} runs, {int(figures[2]):,} edges" if figures else ""
        print(f"{program.name}: {'FAILED' if status else 'no finding'}{summary}", flush=True)
    if options.report:
        options.report.parent.mkdir(parents=True, exist_ok=True)
        options.report.write_text("".join([f"1..{len(lines)}\n", *lines]))
    return any(line.startswith("not ok") for line in lines)


if __name__ == "__main__":
    sys.exit(main())
