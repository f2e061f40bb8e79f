"""docs/guides/epics.md, with the files and the commands taken from the page."""

import os
import re
import sys

from harness import ROOT, wait_until

BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / "docs/guides/epics.md").read_text())


def blocks(language):
    return [text for own, text in BLOCKS if own == language]


def test_the_guide_leads_to_an_ophyd_device_that_reads_the_beams_position(lab, build, tmp_path):
    (tmp_path / "beam.ini").write_text(*blocks("ini"))
    (tmp_path / "beam.py").write_text(*blocks("python"))
    variables, daemon, bridge, *commands = blocks("sh")
    variables += f"PATH={build}:{os.path.dirname(sys.executable)}:$PATH\n"
    for command, sign in ((daemon, "measuring"), (bridge, "serving")):
        lab.start("sh", "-c", f"{variables}exec {command.rstrip().rstrip('&')}").wait_for_log(sign)
    wait_until(lambda: "NO_ALARM" in lab.call("caget", "CAM1:beam:d_x.SEVR"), "the first frame")

    printed = lab.call("sh", "-ec", variables + "".join(commands))
    for shown in blocks("text"):
        assert re.search(re.sub(r"-?\d+\.\d+", r"-?[\\d.]+", shown), printed), printed
    x, y = map(float, re.findall(r"monitor_[xy] (\S+)", printed))
    assert abs(x) < 320 * 5.2 and abs(y) < 240 * 5.2
    assert "rect = 10, 10, 620, 460" in lab.control("roi", "list")
    assert lab.control("control", "get", "exposure") == "1000\n"
