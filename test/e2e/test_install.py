"""make install from a fresh clone, and the files that it installs."""

import re
import runpy
import shutil
import sys
from types import SimpleNamespace

import pytest
from guides import run_installed_jobs
from harness import ROOT, Daemon, TcpClient, free_port, run
from packaging.requirements import Requirement

# systemd 237, which JetPack 4 has, knows all of these.
DIRECTIVES_OF_237 = """Description Documentation After StartLimitIntervalSec StartLimitBurst Type
    ExecStartPre ExecStart ExecReload SyslogIdentifier WatchdogSec TimeoutStopSec Restart RestartSec
    RestartPreventExitStatus User StateDirectory WorkingDirectory LimitMEMLOCK LimitNOFILE
    LimitRTPRIO CapabilityBoundingSet LockPersonality NoNewPrivileges PrivateTmp
    ProtectControlGroups ProtectHome ProtectKernelModules ProtectKernelTunables ProtectSystem
    RemoveIPC RestrictAddressFamilies RestrictNamespaces SystemCallArchitectures
    SystemCallErrorNumber SystemCallFilter WantedBy ListenStream FileDescriptorName Environment
    KillMode"""
# It ignores this one with a warning, and behaves as the unit asks.
LATER_DIRECTIVES = {"OOMPolicy"}
CALL_GROUPS_OF_237 = """aio basic-io chown clock cpu-emulation debug file-system io-event ipc
    keyring memlock module mount network-io obsolete privileged process raw-io reboot resources
    setuid signal swap sync timer"""


@pytest.mark.slow
def test_a_fresh_clone_installs_and_runs_the_shipped_jobs_once_it_is_gone(tmp_path):
    # A repository of the files as they are now, committed or not.
    origin, clone, folder = tmp_path / "origin.git", tmp_path / "clone", tmp_path / "opt"
    run("git", "init", "--quiet", "--bare", origin)
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=test"]
    run(*git, "add", "--", *(path.name for path in ROOT.iterdir() if is_shipped(path)))
    run(*git, "-c", "user.email=test@localhost", "commit", "--quiet", "--message=Everything")
    run("git", "clone", "--quiet", origin.as_uri(), clone)

    places = [f"PREFIX={folder}", f"SYSCONFDIR={folder}/etc"]
    run("make", "-j2", "NVCC=", "CFLAGS=-O0", cwd=clone)
    run("make", "install", *places, cwd=clone)
    assert run("git", "status", "--short", cwd=clone) == ""
    shutil.rmtree(clone)

    port = free_port()
    command = [folder / "bin/roicastd", "-c", folder / "share/roicast/reference.ini"]
    with Daemon(command, {"output.live.address": f"127.0.0.1:{port}"}, tmp_path) as daemon:
        beam = TcpClient(port, daemon).read_until("frame")["rois"]["beam"]
        assert 0 < beam["x"] < 1280 and beam["rgba_line"]
        dump = run(folder / "bin/roicastctl", "dump", f"127.0.0.1:{port}", "--csv", "-fx", "-n1")
        assert dump.startswith("seq,time_us,mono_us,gap_count,gap_cause,beam.x")
        daemon.stop()
    run_installed_jobs(folder, tmp_path)


def is_shipped(path):
    return path.name in (
        ".gitignore",
        "Makefile",
        "src",
        "cuda",
        "conf",
        "systemd",
        "scripts",
        "docs",
    )


@pytest.mark.slow
def test_a_build_without_nvcc_says_so_and_installs_where_it_is_told(tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec cc "$@"\n')
    compiler.chmod(0o755)
    make = ["make", "-s", f"BUILD={tmp_path}/build", "NVCC=", f"CC={compiler}", "CFLAGS=-O0"]
    make += ["LDFLAGS=-Wl,-z,now", "PREFIX=/opt/r", f"DESTDIR={tmp_path}/root"]
    assert "without nvcc" in run(*make, "install")
    linked = re.findall(r"-O0 -Wl,-z,now .*-o \S+/(\S+)", (tmp_path / "calls").read_text())
    modules = [path.name for path in tmp_path.glob("root/opt/r/lib/roicast/*")]
    assert sorted(linked) == sorted(["libroicast.so.1", "roicastctl", "roicastd", *modules])

    assert "(cpu only)" in run(tmp_path / "root/opt/r/bin/roicastd", "--version")
    unit = (tmp_path / "root/opt/r/lib/systemd/system/roicast.service").read_text()
    assert "ExecStart=/opt/r/bin/roicastd -c /etc/roicast/roicast.ini" in unit

    configuration = tmp_path / "root/etc/roicast/roicast.ini"
    configuration.write_text("edited")
    assert "Built" not in run(*make, "CFLAGS=-O1", "install")
    assert "-O1" not in (tmp_path / "calls").read_text()
    run(*make, "uninstall")
    assert [path for path in (tmp_path / "root").rglob("*") if not path.is_dir()] == [configuration]
    assert configuration.read_text() == "edited"


@pytest.mark.parametrize(
    ("example", "options", "field"),
    [
        ("count_above", [], "bright_pixels"),
        ("spectrum", ["NVCC="], "spectrum_rgba"),
        pytest.param("spectrum", [], "spectrum_rgba", marks=pytest.mark.slow, id="any nvcc"),
    ],
)
def test_a_copy_of_an_example_plugin_builds_against_the_installed_header(
    prefix, tmp_path, monkeypatch, example, options, field
):
    monkeypatch.setenv("PKG_CONFIG_PATH", f"{prefix}/lib/pkgconfig")
    examples = run("pkg-config", "--variable=examples", "roicast-plugin").strip()
    folder = shutil.copytree(f"{examples}/{example}", tmp_path / "mine")
    assert "warning" not in run("make", *options, cwd=folder)
    keys = ["source.type=synthetic", "source.frames=1", "pipeline.backend=cpu", "roi.a.measure=own"]
    keys += [f"plugin.own.path={example}.so", "plugin.own.level=9", "roi.a.rect=0,0,8,8"]
    assert f'"{field}":' in run(prefix / "bin/roicastd", *(f"-s{key}" for key in keys), cwd=folder)


def test_the_units_are_valid_hardened_and_keep_to_systemd_237(prefix):
    units = prefix / "lib/systemd/system"
    names = ["roicast.service", "roicast@.service", "roicast.socket"]
    assert "roicast" not in run("systemd-analyze", "verify", "--man=no", *names, cwd=units)
    for name in names[:2]:
        run("systemd-analyze", "security", "--offline=true", "--threshold=35", units / name)

    text = "".join((units / name).read_text() for name in names)
    assert (
        set(re.findall(r"(?m)^(\w+)=", text)) == set(DIRECTIVES_OF_237.split()) | LATER_DIRECTIVES
    )
    assert set(re.findall(r"[~ ]@([\w-]+)", text)) <= set(CALL_GROUPS_OF_237.split())
    assert f"-c {prefix}/etc/roicast/%i.ini\n" in text


@pytest.mark.parametrize("name", ["roicast.service", "roicast@.service"])
def test_the_units_prepare_the_gpu_and_can_write_its_cache(prefix, tmp_path, name):
    def values(key):
        return re.findall(rf"(?m)^{key}=(.*)", (prefix / "lib/systemd/system" / name).read_text())

    assert "nvpmodel.service" in values("After")[0].split()
    [state] = values("StateDirectory")
    assert values("Environment") == [f"CUDA_CACHE_PATH=/var/lib/{state}/.nv/ComputeCache"]

    def prepare():
        lines = (line.lstrip("-+") for line in values("ExecStartPre"))
        return [run("env", f"PATH={tmp_path}", "/bin/sh", "-c", line).strip() for line in lines]

    assert prepare() == ["", ""]
    (tmp_path / "nvidia-modprobe").write_text('#!/bin/sh\necho "$*"\n')
    (tmp_path / "nvidia-modprobe").chmod(0o755)
    assert prepare() == ["-c 0 -c 255", "-u -c 0"]


@pytest.mark.parametrize(("machine", "newest"), [("aarch64", "1.19.4"), ("x86_64", "1.19.5")])
def test_pip_picks_no_numpy_that_crashes_on_jetpack_4(monkeypatch, machine, newest):
    """1.19.5 is the last for Python 3.6."""
    given = {}
    monkeypatch.setitem(sys.modules, "setuptools", SimpleNamespace(setup=given.update))
    runpy.run_path(str(ROOT / "src/client/python/setup.py"))
    needs = map(Requirement, given["install_requires"])
    [numpy] = [need for need in needs if need.marker.evaluate({"platform_machine": machine})]
    assert list(numpy.specifier.filter(["1.13.3", "1.19.4", "1.19.5"]))[-1] == newest


def test_bash_completes_every_option_and_command(prefix):
    def complete(line):
        name, current = line.split()[0], re.split("[ =:]", line)[-1]
        script = f"""source {prefix}/share/bash-completion/completions/{name}
            PATH={prefix}/bin:$PATH COMP_LINE=$1 COMP_POINT=${{#1}}
            complete -p {name} > /dev/null && _roicast {name} "$2" && echo "${{COMPREPLY[*]}}" """
        return set(run("bash", "-c", script, "bash", line, current).split())

    for name in ("roicastd", "roicastctl"):
        options = set(re.findall(r"--[a-z][a-z-]+", run(prefix / "bin" / name, "--help")))
        assert len(options) > 6 and complete(f"{name} --") == options

    table = (ROOT / "src/client/ctl/main.c").read_text()
    commands = re.findall(r'{"(\w+)", (?:"(\w+)"|NULL), command_', table)
    assert len(commands) > 20 and complete("roicastctl ") == {first for first, _ in commands}
    for word in {first for first, _ in commands}:
        expected = {second for first, second in commands if first == word and second}
        assert complete(f"roicastctl {word} ") == expected
    assert complete("roicastctl -H cam1:7480 --json --timeout=3 record sta") == {"start", "status"}
    assert complete("roicastctl --ca-file r") == complete("roicastd -c ") == set()


def test_the_man_pages_have_every_option_and_a_valid_example(prefix, command, tmp_path):
    def page(name):
        return run("groff", "-man", "-Tascii", "-P-cbou", prefix / "share/man" / name)

    options = set(re.findall(r"--[a-z-]+", command("--help").out.decode()))
    assert len(options) > 6 and options <= set(re.findall(r"--[a-z-]+", page("man8/roicastd.8")))

    example = page("man5/roicast.ini.5").split("EXAMPLE")[1].split("SEE ALSO")[0]
    (tmp_path / "example.ini").write_text(example)
    assert "\ngain = 16\n" in command("-c", "example.ini", "--print-config").out.decode()
