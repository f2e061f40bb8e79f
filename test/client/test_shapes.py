"""Shapes and units in roicastctl, of fields that it does not know by name."""

import json
import re

import pytest
import shaped_stream
from programs import Terminal
from shaped_stream import LONG_NAME, LONG_STAGE


@pytest.fixture(params=["json", "binary"])
def recording(request, tmp_path):
    (tmp_path / "shaped").write_bytes(shaped_stream.encoded(request.param))
    return tmp_path / "shaped"


def test_dump_gives_every_value(ctl, recording):
    messages = [json.loads(line) for line in ctl("dump", recording).splitlines()]
    assert messages == [shaped_stream.hello(), shaped_stream.frame(), shaped_stream.status()]
    table = ctl("dump", recording, "--csv", "-rone", "-fu1_0,u2_0,pixels")
    assert table.splitlines()[1] == "0,5,6,,,15,1020,27.5"
    assert "one.f8_1 is an array" in ctl("dump", recording, "--csv", "-ff8_1", status=64)


def test_watch_shows_shapes_units_and_long_names(ctl, recording):
    text = ctl("watch", recording, f"-fu2_0,f4_4,{LONG_NAME},功率,tile")
    rows = [line.split() for line in text.splitlines()]
    headings = ["ROI", "f4_4", "u2_0", LONG_NAME, "(m/s)", "功率", "(<b>µW</b>?[2J?)"]
    assert rows[3:5] == [headings, ["one", "[2x3x1x2]", "1020", "25.500", "26.500"]]
    assert rows[8] == ["ROI", "tile", "(counts)"]
    assert rows[9:12] == [["one", "[2x5]"], ["cells.1", "[2x3]"], ["cells.2", "[4x2]"]]

    stages = text[text.index("latency in us") :].strip().replace("光", "  ").splitlines()
    assert stages[3].split() == [LONG_STAGE, "1", "20", "300", "4000"]
    assert len(stages) == 5 and {len(line) for line in stages} == {79}


def test_watch_paints_an_rgba_line_of_any_name(roicastctl, recording):
    script = '{ cat "$1"; cat; } | "$0" watch - --title "$2" --title second -f u1_2,colours'
    command = ["sh", "-c", script, roicastctl, recording, LONG_NAME]
    with Terminal(command, columns=30, rows=30) as terminal:
        lines = terminal.wait_for(r"^one.colours, newest on top\n\033.*\n\033")
        terminal.type("\004")
        terminal.finish()
    # The first title wraps over two rows.
    assert f"\033[?7h{LONG_NAME}\033[K\033[?7l\033[3H\033[?7hsecond".encode() in terminal.output
    # The pixels are (28, 35, 42), (56, 63, 70) and (84, 91, 98).
    row = re.findall(r"\033\[48;5;(\d+)m ", lines[lines.index("one.colours, newest on top") + 1])
    assert len(row) == 30 and (row[0], row[15], row[29]) == ("16", "59", "59")
