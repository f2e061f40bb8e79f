"""A model, and no measurement: the kernels and fields of one frame on a TX2's Cortex-A57.

QEMU lists the instructions that the aarch64 build executes, and llvm-mca times them on its model of
that core. It takes every load for a hit in the level 1 cache, and every branch for predicted.
"""

import os
import re
import subprocess
from pathlib import Path

WORKLOADS = {"W1 + centroid, the reference job": 0, "W2 + centroid": 1}
CYCLES_A_US, PERIOD_US = 2000, 2000
# llvm-mca is too slow for millions of instructions, so it gets evenly spaced pieces of them.
PIECES, PIECE_LENGTH = 61, 2500

BLOCK = re.compile(r"^IN: .*\n((?:0x.*\n)+)", re.M)
EXECUTION = re.compile(r"^Trace .*\[\w+/(\w+)/.*\] (.*)$", re.M)


def for_the_model(line):
    """Its assembler wants labels for addresses, and it would charge 100 cycles for a call."""
    _, _, name, *operands = line.split()
    text = " ".join([{"bl": "b", "blr": "br"}.get(name, name), *operands])
    has_address = re.fullmatch(r"bl?|b\.\w+|[ct]bn?z|adrp?", name)
    return re.sub(r"#\w+$", "label", text) if has_address else text


def executed(program, workload, sysroot):
    command = ["qemu-aarch64", "-cpu", "cortex-a57", "-L", sysroot, "-E", "LD_BIND_NOW=1"]
    command += ["-d", "in_asm,exec,nochain", program, str(workload)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    blocks = {
        int(text.split(":")[0], 16): [for_the_model(line) for line in text.splitlines()]
        for text in BLOCK.findall(log)
    }
    _, between_marks, _ = log.split("] mark\n")
    return [
        line for start, _ in EXECUTION.findall(between_marks) for line in blocks[int(start, 16)]
    ]


def cycles_for(instructions):
    last = len(instructions) - PIECE_LENGTH
    source = ["label:"]
    for start in (last * piece // (PIECES - 1) for piece in range(PIECES)):
        source += [
            "# LLVM-MCA-BEGIN",
            *instructions[start : start + PIECE_LENGTH],
            "# LLVM-MCA-END",
        ]
    command = ["llvm-mca", "-mtriple=aarch64", "-mcpu=cortex-a57", "-iterations=1"]
    command += ["-all-views=false", "-summary-view"]
    result = subprocess.run(command, input="\n".join(source), capture_output=True, text=True)
    # It goes on after an instruction that it cannot read.
    assert result.returncode == 0 and "error" not in result.stderr, result.stderr[:2000]
    cycles = sum(map(int, re.findall(r"Total Cycles: +(\d+)", result.stdout)))
    return cycles * len(instructions) / (PIECES * PIECE_LENGTH)


def run(program):
    """Prints the table. A model has no target."""
    if not program.exists():
        print("No model of a Cortex-A57: scripts/bench installs its tools on x86-64 Debian.\n")
        return True
    print("| Model of a Cortex-A57 at 2 GHz | Instructions | Cycles | us | Of a core at 500 Hz |")
    print("|---" * 5 + "|")
    for label, workload in WORKLOADS.items():
        instructions = executed(program, workload, Path(os.environ["TOOLS"], "arm64"))
        cycles = cycles_for(instructions)
        us = cycles / CYCLES_A_US
        print(
            f"| {label} | {len(instructions):,} | {round(cycles, -3):,.0f} | {us:.0f} "
            f"| {us / PERIOD_US:.0%} |",
            flush=True,
        )
    print("\nThis is llvm-mca's model, with no cache misses. It is not a measurement.\n")
    return True
