"""docs/guides/record-and-analyse.md, with the files and the commands taken from the page."""

import os
import re
import sys

import numpy as np
import pandas as pd
import pytest
import roicast
from harness import ROOT, free_port, run

BLOCKS = re.findall(
    r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / "docs/guides/record-and-analyse.md").read_text()
)


def blocks(language):
    return [text for own, text in BLOCKS if own == language]


@pytest.mark.slow
def test_the_guide_leads_from_the_record_command_to_a_plot(start, build, program, tmp_path):
    if not (program.parent / "modules/hdf5.so").exists():
        pytest.skip("no HDF5 module")
    job, table, _ = blocks("ini")
    (tmp_path / "pointing.ini").write_text(f"{job}\n{table}")
    (tmp_path / "spectrum.py").write_text(*blocks("python"))
    address = f"127.0.0.1:{free_port()}"
    daemon = start({"http.address": address}, file="pointing.ini")
    daemon.wait_for_log("measuring")

    folders = [program.parent, build, os.path.dirname(sys.executable), os.environ["PATH"]]
    env = [f"PATH={':'.join(map(str, folders))}", f"PYTHONPATH={ROOT}/src/client/python"]
    env += [f"ROICAST_HTTP={address}", "MPLBACKEND=Agg"]
    script = "".join(blocks("sh")).replace("sleep 10", "sleep 1")
    printed = run("env", *env, "sh", "-ec", script, cwd=tmp_path)
    daemon.stop()

    (shown,) = blocks("text")
    assert len(re.findall(re.sub(r"\d[\d.]*", r"[\\d.]+", shown), printed)) == 2
    assert printed.count("frames at 500.0 Hz") == 2
    assert (tmp_path / "pointing.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "again.png").exists()

    (recording,), (csv,) = (tmp_path / "runs").iterdir(), (tmp_path / "tables").iterdir()
    live = roicast.open(recording).collect().to_pandas()
    again = roicast.open(tmp_path / "again.jsonl").collect().to_pandas()
    assert again[["time_us", "mono_us"]].equals(live[["time_us", "mono_us"]])
    assert 0 < np.abs(again["beam.x"] - live["beam.x"]).max() < 5.2
    rows = pd.read_csv(csv, index_col="seq").loc[live.index, live.columns]
    pd.testing.assert_frame_equal(rows, live, check_dtype=False, rtol=1e-9)
