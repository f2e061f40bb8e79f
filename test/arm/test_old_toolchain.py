"""A build with the tools of JetPack 4, as near as conda-forge has them, on x86-64."""

import re
import shutil
from pathlib import Path

import pytest
from api import Api
from harness import ROOT, Daemon, run
from protocol import decode, of_type
from scenes import synthetic

# Of this machine's headers, only these libraries' may be seen.
BORROWED = "ini.h libv4l2.h libv4lconvert.h libv4l-plugin.h jpeglib.h jerror.h jmorecfg.h systemd"
BORROWED += " jansson.h jansson_config.h mosquitto.h cminpack-1/cminpack.h"
BORROWED += " png.h pngconf.h pnglibconf.h"
BORROWED_FOR_MACHINE = "jconfig.h tiff.h tiffconf.h tiffio.h tiffvers.h curl"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


@pytest.fixture
def old(tools):
    if not (tools / "gcc-7.5/installed").exists():
        pytest.skip("there is no gcc 7.5; scripts/test arm installs it with micromamba")
    return tools / "gcc-7.5"


def borrow_libraries(old, folder):
    """With no pkg-config file for inih or libmosquitto."""
    folder.mkdir()
    for_machine = [f"x86_64-linux-gnu/{name}" for name in BORROWED_FOR_MACHINE.split()]
    for name in [*BORROWED.split(), *for_machine]:
        (folder / Path(name).name).symlink_to(Path("/usr/include", name))
    packages = {name: f"lib{name}" for name in ("v4l2", "v4lconvert", "jpeg", "systemd", "png")}
    packages["curl"] = "libcurl"
    packages |= {name: name for name in ("jansson", "cminpack")} | {"tiff": "libtiff-4"}
    for name in [*packages, "inih", "mosquitto"]:
        (folder / f"lib{name}.so").symlink_to(LIBRARIES / f"lib{name}.so")
    for name, package in packages.items():
        text = f"Name: {name}\nDescription:\nVersion: 1\nLibs: -l{name}\n"
        (folder / f"{package}.pc").write_text(text)
    # conda-forge built this release with the std::string of gcc 4.
    (folder / "muparser.pc").write_text(
        f"Name: muparser\nDescription:\nVersion: 2.2\nLibs: -L{old}/lib -lmuparser\n"
        f"Cflags: -I{old}/include -D_GLIBCXX_USE_CXX11_ABI=0\n"
    )
    for name in ("libevent_core", "libevent_extra", "openssl", "libssl", "libcrypto"):
        shutil.copy(old / f"lib/pkgconfig/{name}.pc", folder)


def test_gcc_7_5_libevent_2_1_8_and_no_symbol_past_glibc_2_27(old, tmp_path):
    compiler, borrowed = old / "bin/x86_64-conda-linux-gnu-gcc", tmp_path / "borrowed"
    assert run(compiler, "-dumpfullversion").startswith("7.5.")
    borrow_libraries(old, borrowed)
    make = ["env", f"PKG_CONFIG_LIBDIR={borrowed}", old / "bin/make", "-s", "-j2", "NVCC="]
    make += [f"BUILD={tmp_path}/build", f"CC={compiler}", f"CPPFLAGS=-isystem {borrowed}"]
    make += [f"LDFLAGS=-L{borrowed} -Wl,--allow-shlib-undefined,-rpath,{old}/lib"]
    run(*make, "CFLAGS=-O2 -Werror", "install", f"DESTDIR={tmp_path}/root")

    program = tmp_path / "root/usr/local/bin/roicastd"
    assert "libevent_core-2.1.so.6" in run("objdump", "-p", program)  # From 2.1.9 on it is 7.
    assert "libssl.so.1.1" in run("objdump", "-p", program)
    ctl, library = program.parent / "roicastctl", program.parents[1] / "lib/libroicast.so.1"
    versions = re.findall(r"GLIBC_2\.(\d+)", run("objdump", "-T", program, ctl, library))
    assert max(map(int, versions)) <= 27

    assert run(program, "--self-test").startswith("passed")
    settings = ["source.type=synthetic", "source.frames=3", "daemon.log_level=error"]
    settings += ["calc.c.v=(not 1 > 2 or 0) + max(1, -2^2, 2^3^2) - 8 / 4 / 2 - --frame.count"]
    messages = decode(run(program, *(f"-s{setting}" for setting in settings)).encode(), "json")
    assert messages[-1]["frames"] == 3
    rois = messages[1]["rois"]
    assert rois["c"]["v"] == 512 - rois["frame"]["count"]

    api = Api(tmp_path)
    names = ["-subj", "/CN=old", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", "old.key", "-out", "old.pem"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *files, cwd=tmp_path)
    https = {"http.cert_file": "old.pem", "http.key_file": "old.key"}
    with Daemon([program], synthetic(fps=100) | api.settings | https, tmp_path) as daemon:
        api.attach(daemon)
        http = [f"--http=https://127.0.0.1:{api.port}", f"--ca-file={tmp_path}/old.pem"]
        run(ctl, "reload", *http)
        run(ctl, "roi", "set", "spot", "rect=0,0,8,8", *http)
        run(ctl, "snapshot", tmp_path / "mean.pgm", "--average=30", *http)
        assert run(ctl, "roi", "list", *http) == "[roi spot]\nrect = 0,0,8,8\n"
    assert '"seq":7' in run(ctl, "dump", ROOT / "test/golden/v1/stream-64.bin")


def test_a_plugin_runs_on_python_3_6_with_numpy_1_13(tools, command):
    if not (tools / "python-3.6/installed").exists():
        pytest.skip("there is no Python 3.6; scripts/test arm installs it with micromamba")
    settings = ["source.type=synthetic", "source.frames=20", "roi.a.rect=288,208,64,64"]
    settings += ["roi.a.measure=own", f"plugin.own.python={tools}/python-3.6/bin/python"]
    settings += [f"plugin.own.path={ROOT}/src/examples/plugins/flicker/flicker.py"]
    messages = command(*(f"-s{setting}" for setting in settings)).messages()
    first, *rest = (frame["rois"]["a"]["flicker"] for frame in of_type(messages, "frame"))
    assert first == 0 and len(rest) == 19 and min(rest) > 0


def test_the_makefiles_use_nothing_that_came_after_make_4_1():
    """The build above has 4.2, the oldest on conda-forge. This is from make's NEWS for 4.2."""
    newer = re.compile(r"\$[({]file\s*<|\.SHELLSTATUS")
    paths = [ROOT / "Makefile", *ROOT.glob("[cst]*/**/*.mk")]
    assert len(paths) > 4 and not [path for path in paths if newer.search(path.read_text())]
