"""The installed client, and the examples of docs/reference/clients.md and the man page."""

import os
import re
import shutil

import pytest
from harness import ROOT, run

PAGE = (ROOT / "docs/reference/clients.md").read_text()
BUILT = ("roicastctl", "libroicast.so.1", "libroicast.a")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


@pytest.fixture
def prefix(build, tmp_path, monkeypatch):
    """The client, installed where the environment finds it."""
    folder = tmp_path / "prefix"
    (tmp_path / "built").mkdir()
    for name in BUILT:
        shutil.copy(build / name, tmp_path / "built")
    run("make", "install-client", f"BUILD={tmp_path}/built", f"PREFIX={folder}")
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
    (exports,) = [block for block in blocks("sh") if block.startswith("export ")]
    for name, value in re.findall(r"(\w+)=(\S+)", exports):
        monkeypatch.setenv(name, value.replace("/opt/roicast", str(folder)))
    return folder


@pytest.fixture
def shell(prefix, start, apart, tmp_path, monkeypatch):
    """Runs a script beside a daemon with the page's own job, ports and all."""
    for name in ("ROICAST_ADDRESS", "ROICAST_HTTP", "ROICAST_TOKEN"):
        monkeypatch.delenv(name)
    (job,) = blocks("ini")
    (tmp_path / "beam.ini").write_text(job)
    start(file="beam.ini", wrapper=apart).wait_for_log("measuring")

    def run_script(script):
        return run(*apart, "bash", "-euo", "pipefail", "-c", script, cwd=tmp_path)

    run_script("roicastctl dump --count 1")
    return run_script


def test_the_page_has_only_examples_that_are_run_here():
    assert set(re.findall(r"^```(\w+)", PAGE, re.M)) == {"ini", "sh", "c", "text"}
    assert all(
        block.startswith(("roicastctl ", "cc ", "make ", "export ")) for block in blocks("sh")
    )


@pytest.mark.parametrize(
    "script",
    [block for block in blocks("sh") if block.startswith("roicastctl ")],
    ids=lambda script: "-".join(script.split()[1:3]),
)
def test_each_example_of_roicastctl_works(shell, script):
    assert shell(script)


def test_the_man_page_has_every_option_and_examples_that_work(shell, prefix):
    page = run("groff", "-man", "-Tascii", "-P-cbou", prefix / "share/man/man1/roicastctl.1")
    options = set(re.findall(r"--[a-z-]+", shell("roicastctl --help")))
    assert len(options) > 12 and all(option in page and option in PAGE for option in options)
    examples = page.split("EXAMPLES")[1].split("SEE ALSO")[0].replace("sudo ", "")
    assert "Saved dark.pgm" in shell(examples.replace("watch", "watch --seconds 3"))


@pytest.mark.parametrize("source", blocks("c"), ids=lambda source: source.split()[1])
def test_each_example_of_the_library_builds_as_the_page_says_and_works(shell, source, tmp_path):
    name = source.split()[1].removesuffix(".c:")
    (tmp_path / f"{name}.c").write_text(source)
    (command,) = [block for block in blocks("sh") if block.startswith("cc ")]
    strict = command.replace("centroid", name).replace("cc ", "cc -Wall -Wextra -Werror ")
    expected = {
        "centroid": r"\d+: x = \d+\.\d\d",
        "profile": r"\d+: column \d+ of 320 is brightest",
    }
    assert len(re.findall(expected[name], shell(strict))) == 100


def test_the_library_is_for_c99_and_cpp_shared_and_static_and_has_only_its_own_names(
    prefix, tmp_path
):
    header = (prefix / "include/roicast.h").read_text()
    declared = set(re.findall(r"(?m)^\w.*?(roicast_\w+)\(", header))
    for arguments in (["-D", prefix / "lib/libroicast.so"], ["-g", prefix / "lib/libroicast.a"]):
        symbols = run("nm", "--defined-only", *arguments)
        assert set(re.findall(r"(?m)^\w+ [^A] (\w+)", symbols)) == declared
    assert len(declared) > 15 and all(name in PAGE for name in declared)
    facts = dict(
        re.findall(
            r"(SONAME|NEEDED) +(?!ld-)(\S+)", run("objdump", "-p", prefix / "lib/libroicast.so")
        )
    )
    assert facts == {"SONAME": "libroicast.so.1", "NEEDED": "libc.so.6"}

    source = (
        "#include <roicast.h>\n#include <stdio.h>\nint main(void) { puts(roicast_version()); }\n"
    )
    (tmp_path / "a.c").write_text(source)
    flags = run("pkg-config", "--cflags", "--libs", "--static", "roicast").split()
    static = ["-Wl,-Bstatic", *flags, "-Wl,-Bdynamic"]
    for compiler, libraries in (("cc -std=c99", static), ("c++ -std=c++11 -x c++", flags)):
        run(*compiler.split(), "-pedantic", "-Wall", "-Werror", "a.c", *libraries, cwd=tmp_path)
        assert run(tmp_path / "a.out") == run("pkg-config", "--modversion", "roicast")


def test_the_client_builds_and_installs_without_the_daemon_s_libraries(tmp_path, monkeypatch):
    lacking = tmp_path / "lacking"
    (lacking / "systemd").mkdir(parents=True)
    for name in ("ini", "mosquitto", "libv4l2", "jpeglib", "cuda_runtime_api", "systemd/sd-daemon"):
        (lacking / f"{name}.h").write_text("#error this machine does not have it\n")
    packages = {"libpng": "png", "libtiff-4": "tiff", "libcurl": "curl", "jansson": "jansson"}
    for package, name in packages.items():  # Their own files name many others.
        text = f"Name: {name}\nDescription:\nVersion: 1\nLibs: -l{name}\n"
        (lacking / f"{package}.pc").write_text(text)
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(lacking))

    (commands,) = [block for block in blocks("sh") if block.startswith("make ")]
    places = f"BUILD={tmp_path}/build DESTDIR={tmp_path}/root CPPFLAGS=-I{lacking} CFLAGS=-O0"
    run("sh", "-ec", commands.replace("sudo ", "").replace("make ", f"make -s -j2 {places} "))
    assert run(tmp_path / "root/usr/local/bin/roicastctl", "--version").startswith("roicastctl ")
    assert "Libraries are missing" in run("make", *places.split(), "libraries", status=2)
