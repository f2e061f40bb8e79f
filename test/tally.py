"""Adds up the reports of a test run: tally.py FOLDER PART=passed|failed...

With CI=true a skip fails the run, unless it is for want of a GPU.
"""

import os
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def cases_in(path):
    """Yields (outcome, name, reason) for pytest's JUnit files and for TAP files."""
    if path.suffix == ".xml":
        for case in ElementTree.parse(path).iter("testcase"):
            name = f"{path.stem}: {case.get('classname')}.{case.get('name')}"
            skip = case.find("skipped")
            if case.find("failure") is not None or case.find("error") is not None:
                yield "failed", name, ""
            elif skip is not None:
                yield "skipped", name, skip.get("message")
            else:
                yield "passed", name, ""
        return
    for line in path.read_text().splitlines():
        name, _, reason = line.partition(" # SKIP ")
        if line.startswith("not ok"):
            yield "failed", f"{path.stem}: {name}", ""
        elif line.startswith("ok"):
            yield "skipped" if reason else "passed", f"{path.stem}: {name}", reason


def main(folder, *parts):
    cases = [case for path in sorted(Path(folder).iterdir()) for case in cases_in(path)]
    for part in parts:
        name, _, outcome = part.partition("=")
        cases.append((outcome, f"part {name}", ""))

    counts = Counter()
    for outcome, name, reason in cases:
        if outcome == "skipped" and os.environ.get("CI") == "true" and "no GPU" not in reason:
            outcome, reason = "failed", f"skipped in CI: {reason}"
        counts[outcome] += 1
        if outcome != "passed":
            print(f"{outcome}: {name}" + (f" ({reason})" if reason else ""))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
