import re

import pytest
from playwright.sync_api import expect
from scenes import section


def test_the_button_starts_and_stops_a_recording_and_shows_its_size(rig, visit, build):
    if not (build / "modules/hdf5.so").exists():
        pytest.skip("no HDF5 module")
    rig.start(settings=section("output.archive", type="hdf5", path="<b>", start="manual"))
    page = visit().live()
    expect(page[".recording .room"]).to_have_text(re.compile(r"left on the disk \(.* free\)"))
    assert not list(rig.folder.glob("<b>/*"))

    page.press("Record")
    expect(page[".recording .size"]).to_have_text(re.compile(r"MiB, [1-9]\d* frames"))
    page.press("Stop")
    expect(page[".recording button"]).to_have_text("Record")
    done = rig.get("recordings/archive")
    assert done["state"] == "stopped" and (rig.folder / done["path"]).exists()
    expect(page[".recording .path"]).to_have_text(done["path"])
    expect(page[".recording .size"]).to_contain_text(f" {done['frames']} frames")
