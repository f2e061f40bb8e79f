"""JetPack's toolkits and GPUs, as far as they can be checked without a Jetson."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sass

ROOT = Path(__file__).parents[2]
SOURCE = "".join(path.read_text() for path in sorted(ROOT.glob("cuda/*.cu")))
TEMPLATES = re.findall(r"EXPORT_KERNEL\(\w+, (\w+)\)", SOURCE)
KERNELS = [f"{name}<{sample}>" for name in TEMPLATES for sample in ("uint16_t", "uint8_t")]
KERNELS += re.findall(r"\(const void \*\)(\w+)", SOURCE)
JETSONS = ["53", "62", "72", "87"]

# Instructions for a pixel on sm_62: of 16 bits in a rectangle and in ragged spans, then of 8 bits.
# A kernel's loops are listed from the cheapest to the dearest.
CEILINGS = {
    "sum_moments": {
        "stats": (7.5, 14, 5.5, 9),
        "centroid": (11, 18, 8.5, 12),
        "centroid above a threshold": (14, 21.5, 11.5, 15.5),
    },
    "sum_columns": {"columns": (1.5, 9, 1, 5)},
    "sum_rows": {"rows": (7.5, 12, 4.5, 7)},
    "sum_area": {"area": (9.5, 14, 7, 9)},
    "find_peak": {"peak": (7, 11.5, 5, 7.5)},
    "sum_ridge": {"ridge": (10, 20, 9.5, 17.5)},
    "sum_spot": {"slopes": (15.5, 20, 14, 16)},
    "sum_levels": {"levels": (6, 10, 4.5, 6.5)},
    "count_bins": {
        "histogram": (26.5, 31, 25, 27),
        "histogram past 4,096 bins": (27.5, 32, 26, 28),
    },
    "sum_motion": {"motion": (11, 15, 9, 11)},
    "sum_focus": {"focus": (19.5, 24, 13, 15)},
    "sum_beam_cells": {"beam": (36, 40.5, 32, 34.5)},
    "copy_pixels": {"pixels": (10, 14.5, 8, 10)},
    "correct_frame": {"correction": (22.5, 24, 20.5, 21.5)},
}


def run(*command, env=None, status=0):
    env = os.environ | {"MAKEFLAGS": ""} | (env or {})
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert (result.returncode != 0) == (status != 0), result.stdout + result.stderr
    return result.stdout + result.stderr


def toolkit(version):
    path = Path(os.environ.get("TOOLS", Path.home() / ".cache/roicast"), f"cuda-{version}")
    if not (path / "installed").exists():
        pytest.skip(f"CUDA {version} is missing; scripts/test --all gets it with micromamba")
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


def disassemble(cubin):
    tools = toolkit("12.6") / "bin"
    listing = run(tools / "cuobjdump", "-sass", cubin, env={"PATH": f"{tools}:{os.defpath}"})
    return sass.functions_in(listing)


def check_loads(functions):
    """Every loop that loads from global memory takes its pixels 128 bits at a time. Beside each
    such load there is at most one for the span."""
    assert len(functions) == len(KERNELS) > 0
    for name, code in functions.items():
        hot = [loop for loop in sass.loops_in(code) if sass.count_of(r"\bLDG?\.E", loop)]
        assert hot or re.search("publish_sums|shift_band", name)
        assert sass.count_of(sass.WIDE_LOAD, code)
        for loop in hot:
            assert 2 * sass.count_of(sass.WIDE_LOAD, loop) >= sass.count_of(r"\bLDG?\.E", loop), (
                loop
            )


def check_nothing_is_slow(functions):
    assert {name: slow for name, code in functions.items() if (slow := sass.slow_in(code))} == {}


def compile_for(arch, source, cubin):
    flags = ["-std=c++14", "-O3", "-Isrc", "-I.", f"-arch=sm_{arch}", "-Xptxas", "-v", "-cubin"]
    return run(toolkit("12.6") / "bin/nvcc", *flags, "-x", "cu", "-o", cubin, source)


def checked_kernels(arch, source):
    cubin = source.with_suffix(".cubin")
    check_resources(compile_for(arch, source, cubin), len(KERNELS))
    functions = disassemble(cubin)
    check_loads(functions)
    return functions


@pytest.mark.parametrize("arch", [arch for arch in JETSONS if arch != "62"])
def test_kernels_compile_without_spills_and_with_wide_loads(arch, all_kernels):
    checked_kernels(arch, all_kernels)


def costs_by_loop(functions):
    """In the order of CEILINGS. Correction loads 6 bytes of maps beside each pixel."""
    costs = {}
    for name, code in functions.items():
        if match := re.fullmatch(r"_Z\d+(\w+)I([ht])Ev10kernel_job", name):
            kernel, size = match[1], {"h": 1, "t": 2}[match[2]]
            loaded = {"correct_frame": size + 6, "sum_motion": 2 * size, "sum_focus": 3 * size}
            loaded["sum_beam_cells"] = 3 * size
            variants = sass.costs_of(code, 16 / loaded.get(kernel, size))
            for loop, pair in zip(CEILINGS[kernel], variants, strict=True):
                costs.setdefault(loop, {})[size] = pair
    return {loop: costs[loop][2] + costs[loop][1] for each in CEILINGS.values() for loop in each}


def test_so_they_do_for_a_tx2_with_no_slow_instruction_and_few_for_a_pixel(all_kernels):
    """With -rP, this prints the table of instructions."""
    functions = checked_kernels("62", all_kernels)
    costs = costs_by_loop(functions)
    print("| Loop | 16 bits, rectangle | 16 bits, ragged | 8 bits, rectangle | 8 bits, ragged |")
    print("|---|---|---|---|---|")
    for loop, counts in costs.items():
        print(f"| {loop} | {' | '.join(f'{count:.1f}' for count in counts)} |")

    check_nothing_is_slow(functions)
    for loops in CEILINGS.values():
        for loop, ceilings in loops.items():
            for count, ceiling in zip(costs[loop], ceilings, strict=True):
                assert ceiling / 2 < count <= ceiling, loop


def test_each_slow_instruction_is_found(tmp_path):
    compile_for("62", "test/cuda/slow_kernels.cu.in", tmp_path / "cubin")
    found = {name: sass.slow_in(code) for name, code in disassemble(tmp_path / "cubin").items()}
    assert found == {
        "fine": set(),
        "wide_atomic": {"64-bit shared atomic", "compare-and-swap"},
        "float_atomic": {"compare-and-swap"},
        "doubles": {"double"},
        "division": {"division", "wide multiplication"},
        "steady_division": {"wide multiplication"},
        "call": {"call"},
        "wide_product": {"wide multiplication"},
        "signed_product": {"wide multiplication"},
    }


def test_no_kernel_names_an_emulated_simd_intrinsic():
    for call in ["__vmaxu2(a, b)", "__dp4a(a, b, c)", "__dp2a_lo(a, b, c)"]:
        assert re.search(sass.EMULATED_SIMD, call)
    for path in ROOT.glob("cuda/*.cu*"):
        assert not re.search(sass.EMULATED_SIMD, path.read_text()), path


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
    functions = disassemble(tmp_path / "cubin")
    check_loads(functions)
    check_nothing_is_slow(functions)


def test_which_refuses_what_is_newer(tmp_path):
    (tmp_path / "new.cu").write_text(
        "__global__ void k(int *p) { *p = __reduce_add_sync(~0u, *p); }"
    )
    assert "__reduce_add_sync" in through_10_2(tmp_path, tmp_path / "new.cu", ["k"], status=1)


def test_the_daemon_links_against_the_10_2_runtime_and_starts(tmp_path, monkeypatch):
    """By the Makefile's own rules, which must also pick the Jetsons from an older nvcc."""
    monkeypatch.delenv("CUDA_ARCHS", raising=False)  # scripts/test sets it where there is no GPU.
    new, library = toolkit("12.6"), toolkit("10.2") / "lib"
    make = ["make", "-s", f"BUILD={tmp_path}", f"NVCC={new}/bin/nvcc", "CFLAGS=-O0", "MODULES="]
    planned = run(*make, "--dry-run")
    assert all(f"code=sm_{arch} " in planned for arch in JETSONS)

    # The 12.x headers rename one function that 10.2's do not.
    make += ["CUDA_ARCHS=62", "CPPFLAGS=-DcudaGetDeviceProperties_v2=cudaGetDeviceProperties"]
    make += [f"CUDA_HOME={new}/targets/x86_64-linux"]
    make += [f"CUDA_LIBS={library}/libcudart.so.10.2 -Wl,-rpath,{library}"]
    run(*make, tmp_path / "roicastd")
    assert "libcudart.so.10.2" in run("ldd", tmp_path / "roicastd")
    options = ["-s", "source.type=synthetic", "-s", "source.frames=1", "-s", "pipeline.backend=cpu"]
    assert '"frames":1}' in run(tmp_path / "roicastd", *options)
