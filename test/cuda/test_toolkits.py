"""JetPack's toolkits and GPUs, as far as they can be checked without a Jetson."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = "".join(path.read_text() for path in sorted(ROOT.glob("cuda/*.cu")))
KERNELS = re.findall(r"\(const void \*\)([\w<>]+)", SOURCE)
JETSONS = ["53", "62", "72", "87"]


def run(*command, env=None, status=0):
    env = os.environ | {"MAKEFLAGS": ""} | (env or {})
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert (result.returncode != 0) == (status != 0), result.stdout + result.stderr
    return result.stdout + result.stderr


def toolkit(version):
    path = Path(os.environ.get("TOOLS", Path.home() / ".cache/roicast"), f"cuda-{version}")
    if not (path / "installed").exists():
        pytest.skip(f"CUDA {version} is not installed; scripts/test does that with micromamba")
    return path


@pytest.fixture
def all_kernels(tmp_path):
    """As one file, since starting the compiler takes longer than a kernel does."""
    path = tmp_path / "all.cu"
    path.write_text(SOURCE)
    return path


def check_resources(ptxas_report, kernel_count):
    """No local memory, and a block of 256 threads fits a TX2."""
    frames = re.findall(
        r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes", ptxas_report
    )
    assert frames == [("0", "0", "0")] * kernel_count, ptxas_report
    registers = [int(count) for count in re.findall(r"Used (\d+) registers", ptxas_report)]
    assert len(registers) == kernel_count and max(registers) * 256 <= 32768
    assert all(int(size) <= 48 * 1024 for size in re.findall(r"(\d+) bytes smem", ptxas_report))


def loops_in(function):
    """The instructions between each backward branch and its target."""
    code = [
        (int(at, 16), text) for at, text in re.findall(r"/\*([0-9a-f]{4})\*/\s+([^;]+);", function)
    ]
    for end, text in code:
        target = re.search(r"\bBRA\b.*0x([0-9a-f]+)", text)
        if target and int(target[1], 16) < end:
            yield [text for at, text in code if int(target[1], 16) <= at <= end]


def check_loads(cubin):
    """Every loop that loads from global memory takes its pixels 128 bits at a time. Beside each
    such load there is one for the span."""
    tools = toolkit("12.6") / "bin"
    listing = run(tools / "cuobjdump", "-sass", cubin, env={"PATH": f"{tools}:{os.defpath}"})
    functions = listing.split("Function : ")[1:]
    assert len(functions) == len(KERNELS) > 0
    for function in functions:
        loads = [
            [text for text in loop if re.search(r"\bLDG?\.E", text)] for loop in loops_in(function)
        ]
        hot = [loop for loop in loads if loop]
        assert hot or "publish" in function.split()[0]
        assert re.search(r"\bLDG?\.E\S*\.128", function)
        for loop in hot:
            assert 2 * sum(".128" in load for load in loop) >= len(loop), loop


@pytest.mark.parametrize("arch", JETSONS)
def test_kernels_compile_without_spills_and_with_wide_loads(tmp_path, arch, all_kernels):
    flags = ["-std=c++14", "-O3", "-Isrc", "-I.", f"-arch=sm_{arch}", "-Xptxas", "-v", "-cubin"]
    report = run(toolkit("12.6") / "bin/nvcc", *flags, "-o", tmp_path / "cubin", all_kernels)
    check_resources(report, len(KERNELS))
    check_loads(tmp_path / "cubin")


def through_10_2(tmp_path, source, kernels, status=0):
    library = toolkit("10.2") / "lib"
    front_end = [sys.executable, "test/cuda/nvrtc_front_end.py", library / "libnvrtc.so.10.2"]
    ptx = run(*front_end, source, *kernels, env={"LD_LIBRARY_PATH": str(library)}, status=status)
    if status:
        return ptx
    # NVRTC reports success with an intrinsic unresolved, and ptxas does not.
    (tmp_path / "ptx").write_text(ptx)
    ptxas = [toolkit("12.6") / "bin/ptxas", "-arch=sm_62", "-v"]
    return run(*ptxas, "-o", tmp_path / "cubin", tmp_path / "ptx")


def test_kernels_pass_the_10_2_front_end(tmp_path, all_kernels):
    check_resources(through_10_2(tmp_path, all_kernels, KERNELS), len(KERNELS))
    check_loads(tmp_path / "cubin")


def test_which_refuses_what_is_newer(tmp_path):
    (tmp_path / "new.cu").write_text(
        "__global__ void k(int *p) { *p = __reduce_add_sync(~0u, *p); }"
    )
    assert "__reduce_add_sync" in through_10_2(tmp_path, tmp_path / "new.cu", ["k"], status=1)


def test_the_daemon_links_against_the_10_2_runtime_and_starts(tmp_path):
    """By the Makefile's own rules, which must also pick the Jetsons from an older nvcc."""
    new, library = toolkit("12.6"), toolkit("10.2") / "lib"
    make = ["make", "-s", f"BUILD={tmp_path}", f"NVCC={new}/bin/nvcc", "CFLAGS=-O0"]
    planned = run(*make, "--dry-run")
    assert all(f"code=sm_{arch} " in planned for arch in JETSONS)

    # The 12.x headers rename one function that 10.2's do not.
    make += ["CUDA_ARCHS=62", "CPPFLAGS=-DcudaGetDeviceProperties_v2=cudaGetDeviceProperties"]
    make += [f"CUDA_HOME={new}/targets/x86_64-linux"]
    run(*make, f"CUDA_LIBS={library}/libcudart.so.10.2 -Wl,-rpath,{library}")
    assert "libcudart.so.10.2" in run("ldd", tmp_path / "roicastd")
    options = ["-s", "source.type=synthetic", "-s", "source.frames=1", "-s", "pipeline.backend=cpu"]
    assert '"frames":1}' in run(tmp_path / "roicastd", *options)
