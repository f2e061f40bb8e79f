"""Undo and redo, and many tabs of one browser."""

import re

import numpy as np
from fake_camera import HEIGHT, WIDTH
from instrument import BEAM
from playwright.sync_api import expect
from scenes import section

LINE = {"beam": BEAM["beam"] | {"measure": "stats, centroid, rgba_line"}}


def test_each_edit_is_undone_and_redone(rig, visit):
    rig.start()
    page = visit().live()
    page.expected_failures += ["422"]
    expect(page["#undo"]).to_be_disabled()

    def configuration():
        return {kind: rig.get(kind) for kind in ("rois", "calcs", "rules")}

    def add(kind, name, keys):
        page.press(f"Add a {kind}")
        page["#expression-name"].fill(name)
        page["#expression-keys"].fill(keys)
        page.press("Save")

    def draw():
        page.press("Rect")
        page.drag((100, 60), (115, 79))

    edits = {
        "the change to beam": lambda: page.drag((40, 35), (50, 40)),
        "deleting beam": lambda: page.page.keyboard.press("Delete"),
        "the change to rect1": draw,
        "renaming rect1": lambda: page.enter("#roi-name", "spot"),
        "the change to twice": lambda: add("calc", "twice", "z = 2 * spot.max"),
        "the change to hot": lambda: add("rule", "hot", "when = twice.z > 5"),
        "discarding the edits": lambda: page.press("Discard all"),
    }
    states = [configuration()]
    for label, edit in edits.items():
        edit()
        expect(page["#undo"]).to_have_attribute("title", re.compile(label))
        states.append(configuration())
        assert states[-1] != states[-2]

    def step(keys, button, label, state):
        page.page.keyboard.press(keys)
        expect(page[button]).to_have_attribute("title", re.compile(label))
        assert configuration() == state

    for label, state in reversed(list(zip(edits, states, strict=False))):
        step("Control+z", "#redo", label, state)
    expect(page["#undo"]).to_be_disabled()
    expect(page["[name=rect]"]).to_have_value("20, 20, 40, 30")
    assert not (rig.folder / "state/edits.ini").exists()
    for label, state in zip(edits, states[1:], strict=True):
        step("Control+Shift+Z", "#undo", label, state)


def test_a_control_is_undone(rig, visit, camera):
    source = section("source", path=camera.path, stall_timeout_ms=0)
    camera.plug_in()
    rig.start({"all": {"rect": (0, 0, WIDTH, HEIGHT)}}, source, env=camera.env)
    camera.deliver(np.zeros((HEIGHT, WIDTH), np.uint16), 0)
    page = visit().live()
    for value in ("4", "8"):
        page.enter("#control-gain", value)
        page.wait_until(lambda value=value: f"Gain={value}" in camera.trace, "the control")
    for value in ("4", "0"):
        page.page.keyboard.press("Control+z")
        expect(page["#control-gain"]).to_have_value(value)
    assert not (rig.folder / "state/edits.ini").exists()


def test_ten_tabs_work_at_once_and_undo_leaves_another_tabs_edit(rig, visit):
    rig.start(LINE, settings={"source.fps": 5})  # Ten pages are drawn without a GPU.
    tabs = [visit(viewport={"width": 500, "height": 400}).live()]
    tabs += [visit(beside=tabs[0]).live() for _ in range(9)]
    for tab in tabs:
        tab["#waterfall-all"].dispatch_event("click")
    for tab in tabs:
        assert tab.page.evaluate("document.visibilityState") == "visible"
        tab.wait_until(lambda tab=tab: tab.waterfall_column()[5][3] > 0, "every frame")
        assert len(tab.waterfall_column()) == 400

    first, last = tabs[0], tabs[-1]
    first.enter("[name=threshold]", "8")
    expect(last["[name=threshold]"]).to_have_value("8")
    last.enter("[name=threshold]", "9")
    expect(first["[name=threshold]"]).to_have_value("9")
    first.press("Undo")
    expect(first["#picture-message"]).to_contain_text("changed from elsewhere")
    assert rig.key("beam", "threshold") == "9"
