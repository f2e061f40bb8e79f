"""Follows each guide as a reader does: in one shell, in an empty folder, with roicast installed.
The shell has a network with only loopback, so the guides' ports are free.

What happens to a code block depends on its language and on the paragraph before it:

    sh                             is run, unless NOT_RUN has it
    text                           is in the output of the last commands. "..." matches anything,
                                   and after a paragraph that says "like" a number matches any other
    after "Save this as `FILE`:"   is written to that file
    after "Add this to `FILE`:"    is appended to it
    ini under "With a camera"      replaces those sections of the guide's job, which --check passes
    any other                      is part of a file in conf/
"""

import re
import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest
import roicast
from guides import GUIDES, PATH, job_of, missing_module
from harness import ROOT, run

pytestmark = pytest.mark.slow

HAS_ITS_OWN_TEST = {"epics"}

# Blocks by their first words. Here their syntax and roicastd's options are checked.
NOT_RUN = {
    "scripts/package\n": "needs root; test/vm builds and installs the packages",
    "sudo cp jetson.ini": "needs systemd; test/vm runs the service",
    "sudo apt-get install mosquitto": "needs root; scripts/test unpacks these; see BROKER",
    "pip install": "needs the network; test_manual.py installs the package",
    "roicastd -s source.format=SRGGB10": "needs a Jetson; test_camera_tegra.py imitates one",
}

ISOLATED = ["unshare", "--map-root-user", "--net", "--uts", "--pid", "--fork", "--kill-child"]
ISOLATED += ["--mount-proc"]
PRELUDE = """
set -e
ip link set lo up
hostname lab
await() { until grep -qs "$1" "$2"; do kill -0 $! || { cat "$2"; exit 1; }; sleep 0.05; done; }
"""
BROKER = """
mosquitto -c <(printf 'user root\\nlistener 1883 127.0.0.1\\nallow_anonymous true\\n') 2> ../mqtt &
await running ../mqtt
disown
"""


def blocks_of(guide):
    """Each block's heading, the paragraph before it, its language and its text."""
    page = (ROOT / f"docs/guides/{guide}.md").read_text()
    for block in re.finditer(r"(?ms)^```(\w*)\n(.*?)^```", page):
        before = page[: block.start()].rstrip()
        yield re.findall(r"(?m)^#+ (.*)", before)[-1], before.split("\n\n")[-1], *block.groups()


def sections_of(ini):
    return {text.split("]")[0]: text for text in re.split(r"(?m)^(?=\[)", ini)}


def commands_for(guide, number, heading, lead, language, text):
    """What the shell does for one block."""
    job = job_of(guide)
    if saved := re.search(r"(Save this as|Add this to) `(\S+)`:$", lead):
        return f"printf %s {shlex.quote(text)} {'>' if 'Save' in saved[1] else '>>'} {saved[2]}"
    if language == "sh" and text.startswith(tuple(NOT_RUN)):
        checks = [f"{line} --check" for line in re.findall(r"(?m)^roicastd .*", text)]
        checks += [BROKER] if "install mosquitto" in text else []
        return "\n".join([f"bash -n -c {shlex.quote(text)}", *checks])
    if language == "sh":
        # A pasted block does not pause, and of roicastctl's commands only watch tries again.
        assert not re.search(r"(?m)^roicastd .* &\nroicastctl (?!watch)", text), text
        # A second may be too short on a busy machine.
        wait = r"((++daemons))\n\1 2> ../$daemons.log &\nawait measuring ../$daemons.log"
        return f"{{\n{re.sub(r'(?m)^(roicastd .*) &$', wait, text)}}} > ../{number}.out"
    if language == "ini" and heading == "With a camera":
        changed = "".join((sections_of(job.read_text()) | sections_of(text)).values())
        return f"printf %s {shlex.quote(changed)} > camera.ini\nroicastd -c camera.ini --check"
    parts = text.strip().split("\n\n")
    files = [path.read_text() for path in ROOT.glob(f"conf/{job.stem}.*")]
    assert any(all(part in file for part in parts) for file in files), f"not in {job}:\n{text}"
    return ""


def assert_printed(shown, printed, numbers_vary):
    def plain(text):
        text = re.sub(r"(?<![\w.])-?\d+(\.\d+)?(e-?\d+)?\b", "0", text) if numbers_vary else text
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]

    for line in plain(shown):
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, own) for own in plain(printed)), f"{line}\n{printed}"


@pytest.mark.parametrize("guide", sorted(set(GUIDES) - HAS_ITS_OWN_TEST))
def test_a_guides_commands_print_what_it_shows(guide, prefix, tools, tmp_path):
    if subprocess.run([*ISOLATED, "true"], check=False).returncode != 0:
        pytest.skip("this machine makes no namespaces")
    if module := missing_module(job_of(guide), prefix / "lib/roicast"):
        pytest.skip(f"the {module} module is not built")
    servers = [tools / "mosquitto/usr/sbin", tools / "prometheus/usr/bin"]
    if guide == "many-machines" and not all(folder.exists() for folder in servers):
        pytest.skip("no mosquitto or no Prometheus")

    blocks = list(blocks_of(guide))
    assert blocks[-1][0] == "With a camera"
    script, expected, last = PRELUDE, [], None
    for number, (heading, lead, language, text) in enumerate(blocks):
        if language == "text":
            expected.append((text, tmp_path / f"{last}.out", " like " in lead))
        else:
            script += commands_for(guide, number, heading, lead, language, text) + "\n"
            last = number
    script = script.replace("/usr/share/roicast", f"{prefix}/share/roicast")

    path = [prefix / "bin", *servers, PATH]
    env = [f"PATH={':'.join(map(str, path))}", f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig"]
    env += [f"PYTHONPATH={ROOT}/src/client/python", "MPLBACKEND=Agg", "NVCC=", "no_proxy=*"]
    (folder := tmp_path / "empty").mkdir()
    shell = ["timeout", "--signal=KILL", "50", *ISOLATED, "bash", "-xc", script]
    run("env", *env, *shell, cwd=folder)
    for shown, printed, numbers_vary in expected:
        assert_printed(shown, printed.read_text(), numbers_vary)
    if guide == "record-and-analyse":
        check_the_recording(folder)


def check_the_recording(folder):
    assert (folder / "pointing.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "again.png").exists()
    (recording,), (csv,) = (folder / "runs").iterdir(), (folder / "tables").iterdir()
    live = roicast.open(recording).collect().to_pandas()
    again = roicast.open(folder / "again.jsonl").collect().to_pandas()
    assert again[["time_us", "mono_us"]].equals(live[["time_us", "mono_us"]])
    assert 0 < np.abs(again["beam.x"] - live["beam.x"]).max() < 5.2
    assert np.polyfit(live.index, live["mono_us"], 1)[0] == pytest.approx(2000, rel=1e-4)

    # The synthetic source gives the same frames in every run.
    fields = live.drop(columns=["time_us", "mono_us"])
    rows = pd.read_csv(csv, index_col="seq").query("gap_count.isna()")[fields.columns]
    both = rows.index.intersection(fields.index)
    assert len(both) > 0
    pd.testing.assert_frame_equal(rows.loc[both], fields.loc[both], check_dtype=False, rtol=1e-9)
