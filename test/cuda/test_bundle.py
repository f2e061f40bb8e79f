"""The GPU bundle. Its logic runs here on the stand-in, and no time that it prints is kept."""

import os
import re
import shutil
import subprocess

import pytest

TABLE = "src/measure/table.c"


def run_bundle(folder, *arguments, **env):
    command = [folder / "run", *arguments]
    return subprocess.run(
        command,
        env={"PATH": os.defpath, **env},
        capture_output=True,
        text=True,
        check=False,
        cwd="/",
    )


@pytest.fixture
def bundle(build):
    if not (build / "gpu-bundle").exists():
        pytest.skip("there is no nvcc")
    return build / "gpu-bundle"


def test_it_is_small_and_brings_every_library_but_the_c_library(bundle):
    assert sum(path.stat().st_size for path in bundle.rglob("*")) < 40e6
    for program in ("roicastd", "gpu_bench"):
        env = {"LD_LIBRARY_PATH": str(bundle / "lib")}
        listing = subprocess.check_output(["/usr/bin/ldd", bundle / program], env=env, text=True)
        outside = re.findall(rf"(\S+) => (?!{re.escape(str(bundle))})", listing)
        assert "libc.so.6" in outside
        assert all(re.match(r"lib(c|m|dl|rt|pthread)\.so", name) for name in outside), listing
        assert b"cudasim" not in (bundle / program).read_bytes()


def test_without_a_gpu_it_says_so_and_fails(bundle):
    result = run_bundle(bundle, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 1 and "|" not in result.stdout
    assert re.search("no NVIDIA driver|cannot find a GPU", result.stdout + result.stderr)


def test_on_a_real_gpu(bundle):
    if "skipped  cuda" in run_bundle(bundle, "--help").stdout:
        pytest.skip("no GPU")
    result = run_bundle(bundle, "--smoke")
    assert result.returncode == 0 and result.stdout.count("passed   cuda") == 4, result.stdout


def test_its_command_runs_the_self_test_and_the_benchmark(root, build, tmp_path):
    shutil.copy(root / "test/bench/run_bundle.sh", tmp_path / "run")
    for program in ("roicastd", "gpu_bench"):
        (tmp_path / program).symlink_to(build / f"asan/{program}-simulated")

    result = run_bundle(tmp_path, "--smoke", CUDASIM_PROFILE="tx2")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("passed   cuda (SIMULATED TX2, sm_62;") == 4
    assert "Device: SIMULATED TX2, sm_62, with 1 copy engine\n" in result.stdout
    assert len(re.findall(r"(?m)^\| W[1-4] [a-z+ ]+( \| [\d.]+[%x]?){5} \|$", result.stdout)) == 8
    measurements = re.findall(r"(?m)^\| (\w+) \| [\d.]+ \| [\d.]+x \|$", result.stdout)
    assert set(measurements) == set(re.findall(r"ROW\((\w+)\)", (root / TABLE).read_text()))
    latencies = r"(?m)^\| \d x 1( \| \d+ / \d+){5}( \| [\d.]+){2} \|$"
    assert len(re.findall(latencies, result.stdout)) == 3

    failed = run_bundle(tmp_path, "--smoke", CUDASIM_FAULT="1")
    assert failed.returncode == 1 and "FAILED" in failed.stdout and "Device:" not in failed.stdout
