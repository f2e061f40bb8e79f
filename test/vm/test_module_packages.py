"""The modules' packages, unpacked outside the guest, which lacks their libraries."""

import aravis
import pytest
from harness import run

SOURCES = {
    "genicam": ("source.path=Fake_1", "libaravis"),
    "gstreamer": ("source.pipeline=videotestsrc", "libgstreamer1.0"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_module_works_from_its_own_package_and_only_that_needs_its_library(
    packages, build, tmp_path, name
):
    if f"roicast-{name}" not in packages or aravis.missing(build):
        pytest.skip("the module is not built, or Aravis cannot run here")
    setting, library = SOURCES[name]
    base, module = packages["roicast"], packages[f"roicast-{name}"]
    needs = run("dpkg-deb", "--field", module, "Depends")
    version = run("dpkg-deb", "--field", base, "Version").strip()
    assert library in needs and f"roicast (= {version})" in needs
    assert library not in run("dpkg-deb", "--field", base, "Depends")

    daemon = [tmp_path / "usr/bin/roicastd", f"-ssource.type={name}", "-s", setting]
    with aravis.Network() as network:
        run("dpkg-deb", "--extract", base, tmp_path)
        assert f"install the package roicast-{name}" in network.run(*daemon, status=78)
        run("dpkg-deb", "--extract", module, tmp_path)
        assert "measured 2 frames" in network.run(*daemon, "-ssource.frames=2")
    assert (tmp_path / "lib/udev/rules.d/70-roicast-genicam.rules").exists() == (name == "genicam")
