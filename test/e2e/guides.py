"""The guides' jobs. A job names its guide in a comment, which is also how scripts/demo finds it."""

import os
import re
import shutil
import sys

from aravis import Network
from harness import ROOT

# A Python plugin gets this interpreter, which has NumPy.
PATH = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
GUIDES = sorted(path.stem for path in ROOT.glob("docs/guides/*.md"))


def job_of(guide, folder=ROOT / "conf"):
    (job,) = (p for p in folder.glob("*.ini") if f"docs/guides/{guide}.md" in p.read_text())
    return job


def missing_module(job, modules):
    """One that the job needs and the folder `modules` lacks, or None."""
    known = {path.parent.name for path in ROOT.glob("src/*/*/module.mk")}
    needed = known & set(re.findall(r"(?m)^type = (\w+)", job.read_text()))
    return next((name for name in needed if not (modules / f"{name}.so").exists()), None)


def run_installed_jobs(prefix, folder):
    """Each job measures three frames, unless the daemon names the package that it lacks."""
    jobs = shutil.copytree(prefix / "share/roicast", folder / "jobs", dirs_exist_ok=True)
    daemon = ["env", f"--chdir={jobs}", f"PATH={PATH}", prefix / "bin/roicastd", "-c"]
    with Network() as network:
        for job in (job_of(guide, jobs) for guide in GUIDES):
            if module := missing_module(job, prefix / "lib/roicast"):
                log = network.run(*daemon, job, status=78)
                assert f"install the package roicast-{module}" in log
            else:
                assert "measured 3 frames" in network.run(*daemon, job, "-ssource.frames=3")
