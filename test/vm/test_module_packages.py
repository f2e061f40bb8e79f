"""The packages, unpacked outside the guest, which lacks the modules' libraries."""

import aravis
import numpy as np
import pytest
from astropy.io import fits
from guides import run_installed_jobs
from harness import run

# The library of each module, and settings that use it.
MODULES = {
    "fits": ("libcfitsio", "source.type=file source.path=a.fits source.loop=yes"),
    "genicam": ("libaravis", "source.type=genicam source.path=Fake_1"),
    "gstreamer": ("libgstreamer1.0", "source.type=gstreamer source.pipeline=videotestsrc"),
    "hdf5": ("libhdf5", "source.type=synthetic output.a.type=hdf5 output.a.path=runs"),
}


def test_the_packages_have_the_header_and_the_man_pages_and_run_each_guides_job(packages, tmp_path):
    run("dpkg-deb", "--extract", packages["roicast"], tmp_path)
    assert (tmp_path / "usr/include/roicast/plugin.h").is_file()
    pages = {path.name for path in tmp_path.glob("usr/share/man/man?/*")}
    assert pages == {"roicastctl.1.gz", "roicast.ini.5.gz", "roicastd.8.gz"}
    run_installed_jobs(tmp_path / "usr", tmp_path)
    for package in packages.values():
        run("dpkg-deb", "--extract", package, tmp_path)
    run_installed_jobs(tmp_path / "usr", tmp_path)


@pytest.mark.parametrize("name", MODULES)
def test_a_module_works_from_its_own_package_and_only_that_needs_its_library(
    packages, build, tmp_path, name
):
    if f"roicast-{name}" not in packages or aravis.missing(build):
        pytest.skip("the module is not built, or Aravis cannot run here")
    library, settings = MODULES[name]
    base, module = packages["roicast"], packages[f"roicast-{name}"]
    needs = run("dpkg-deb", "--field", module, "Depends")
    version = run("dpkg-deb", "--field", base, "Version").strip()
    assert library in needs and f"roicast (= {version})" in needs
    assert library not in run("dpkg-deb", "--field", base, "Depends")

    fits.writeto(tmp_path / "a.fits", np.ones((4, 4), np.uint16))
    daemon = ["env", f"--chdir={tmp_path}", tmp_path / "usr/bin/roicastd"]
    daemon += [f"-s{setting}" for setting in settings.split()]
    with aravis.Network() as network:
        run("dpkg-deb", "--extract", base, tmp_path)
        assert f"install the package roicast-{name}" in network.run(*daemon, status=78)
        run("dpkg-deb", "--extract", module, tmp_path)
        assert "measured 2 frames" in network.run(*daemon, "-ssource.frames=2")
    assert (tmp_path / "lib/udev/rules.d/70-roicast-genicam.rules").exists() == (name == "genicam")
