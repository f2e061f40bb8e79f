"""The aarch64 build under emulation, where only counts of instructions say anything of speed."""

import subprocess

import pytest
from harness import run


@pytest.fixture
def emulator(tools):
    if not (tools / "arm64/installed").exists():
        pytest.skip("there is no arm64 sysroot; scripts/test arm makes one on x86-64 Debian")
    return ["qemu-aarch64", "-cpu", "cortex-a57", "-L", tools / "arm64"]


def test_the_self_test_passes_on_neon(emulator, build):
    assert "passed   cpu (NEON)" in run(*emulator, build / "arm/roicastd", "--self-test")


def instructions_for_a_pixel(emulator, program):
    trace = ["-singlestep", "-d", "exec,nochain", "-E", "LD_BIND_NOW=1"]
    result = subprocess.run([*emulator, *trace, program], capture_output=True, check=True)
    pieces = result.stderr.split(b"] mark\n")[1::2]
    names = [line.split(": ") for line in result.stdout.decode().splitlines()]
    return {
        name: piece.count(b"\n") / int(pixels)
        for (name, pixels), piece in zip(names, pieces, strict=True)
    }


def test_neon_needs_about_as_few_instructions_as_x86(emulator, build):
    neon = instructions_for_a_pixel(emulator, build / "arm/trace_kernels")
    x86 = instructions_for_a_pixel(["qemu-x86_64", "-cpu", "max"], build / "trace_kernels")
    for name, count in neon.items():
        print(f"| {name} | {count:.2f} | {x86[name]:.2f} |")

    assert len(neon) == 26
    for name, count in neon.items():
        by_rows = name.replace("as a block", "by rows")
        assert 0.1 < count <= (1.25 * x86[name] if by_rows == name else 0.6 * neon[by_rows]), name
