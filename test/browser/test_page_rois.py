"""Drawing and changing ROIs on the page."""

from instrument import BEAM
from playwright.sync_api import expect


def wait_for_shape(page, rig, name, key, numbers):
    page.wait_until(lambda: rig.numbers(name, key) == numbers, f"{name}'s {key} to be {numbers}")


def test_a_drawn_roi_reaches_a_tcp_client_and_outlasts_a_restart(rig, visit):
    rig.start()
    page = visit().live()
    assert page.page.url == rig.url
    client = rig.connect()

    page.press("Rect")
    page.drag((100, 60), (115, 79))
    hello = client.read_until("hello")
    assert {roi["name"]: roi["box"] for roi in hello["rois"]}["rect1"] == [100, 60, 16, 20]
    numbers = client.read_until("frame", layout=hello["layout"])["rois"]["rect1"]
    assert numbers["count"] == 320 and 100 <= numbers["x"] <= 115
    expect(page["#values [value=count] data"]).to_have_text("320")

    page.expected_failures += ["net::ERR_", "503"]
    rig.daemon.stop()
    expect(page["#veil"]).to_contain_text("Daemon away")
    rig.start()
    expect(page.live()["#veil"]).to_be_hidden()
    assert rig.connect().read_until("frame")["rois"]["rect1"]["count"] == 320

    page.page.reload()
    page.live().press("rect1")
    expect(page["[name=rect]"]).to_have_value("100, 60, 16, 20")
    page.press("Delete")  # The token is remembered too.
    page.wait_until(lambda: list(rig.get("rois")) == ["beam"], "the ROI to go")


def test_a_rect_is_moved_resized_nudged_and_put_back_by_discarding(rig, visit):
    rig.start()
    page = visit().live()
    page.drag((40, 35), (50, 40))
    wait_for_shape(page, rig, "beam", "rect", [30, 25, 40, 30])
    page.drag((69.5, 54.5), (79.5, 59.5))
    wait_for_shape(page, rig, "beam", "rect", [30, 25, 50, 35])
    page.drag((50, 40), (90, 90), release=False)
    page.page.keyboard.press("Escape")
    page.page.mouse.up()
    for key in ("ArrowRight", "ArrowRight", "Shift+ArrowDown"):
        page.page.keyboard.press(key)
    wait_for_shape(page, rig, "beam", "rect", [32, 35, 50, 35])
    assert rig.key("beam", "threshold") == "7"

    expect(page["#roi-override"]).to_contain_text("overrides the file's rect")
    expect(page["#edit-list ins"]).to_have_text("32, 35, 50, 35")
    expect(page["#edit-list del"]).to_have_text("20, 20, 40, 30")
    page.press("Discard all")
    expect(page["#edits"]).to_be_hidden()
    expect(page["[name=rect]"]).to_have_value("20, 20, 40, 30")
    assert rig.get("config")["edits"] == []


def test_an_ellipse_and_a_polygon_are_drawn_changed_and_deleted(rig, visit):
    rig.start()
    page = visit().live()
    page.press("Ellipse")
    page.drag((100, 10), (140, 40))
    wait_for_shape(page, rig, "ellipse1", "ellipse", [120, 25, 20, 15])
    page.drag((140, 25), (150, 25))
    wait_for_shape(page, rig, "ellipse1", "ellipse", [125, 25, 25, 15])
    page.press("peak")
    expect(page["#values [value=peak_x]"]).to_be_visible()
    page.enter("#roi-name", "光斑")
    page.wait_until(lambda: set(rig.get("rois")) == {"beam", "光斑"}, "the new name")
    assert rig.key("光斑", "measure") == "stats, centroid, peak"
    expect(page["#roi-list bdi"]).to_have_text(["beam", "光斑"])

    page.press("Polygon")
    page.click((70, 70), (130, 70))
    page.click((100, 110), count=2)
    wait_for_shape(page, rig, "polygon1", "polygon", [70, 70, 130, 70, 100, 110])
    page.drag((100, 110), (90, 100))
    page.drag((95, 80), (100, 82))
    wait_for_shape(page, rig, "polygon1", "polygon", [75, 72, 135, 72, 95, 102])
    page.click((105, 72), count=2)
    wait_for_shape(page, rig, "polygon1", "polygon", [75, 72, 105, 72, 135, 72, 95, 102])

    page.page.keyboard.press("Delete")
    expect(page["#roi-list bdi"]).to_have_text(["beam", "光斑"])
    assert set(rig.get("rois")) == {"beam", "光斑"}


def test_a_rename_is_whole_or_not_at_all(rig, visit):
    rig.start(settings={"output.live.rois": "beam"})
    page = visit().live()
    page.expected_failures += ["422", "404"]
    page.enter("#roi-name", "spot")
    expect(page["#roi-message"]).to_contain_text("output.live.rois")
    assert list(rig.get("rois")) == ["beam"]

    page.expected_failures += ["net::ERR_", "503"]
    rig.daemon.stop()
    rig.start(rois={})
    page.page.reload()
    page.live().enter("#roi-name", "whole")
    expect(page["#roi-list"]).to_contain_text("whole")
    expect(page["#roi-message"]).to_be_empty()
    assert list(rig.get("rois")) == ["whole"]


def test_an_edit_that_no_longer_fits_is_shown_as_set_aside_and_keeps_its_name(rig, visit):
    (rig.folder / "state").mkdir()
    saved = rig.folder / "state/edits.ini"
    saved.write_text("[edits]\nversion = 1\n[roi rect1]\nrect = 500, 400, 40, 40\n")
    rig.start()
    page = visit().live()
    expect(page["#set-aside"]).to_contain_text("set aside: [roi rect1]")
    expect(page["#edit-list"]).to_contain_text("has no pixel in the 160x120 frame")

    page.press("Rect")
    page.drag((80, 60), (119, 99))
    wait_for_shape(page, rig, "rect2", "rect", [80, 60, 40, 40])
    assert "500, 400, 40, 40" in saved.read_text()
    page.press("Discard all")
    expect(page["#set-aside"]).to_be_hidden()


def test_a_change_asks_for_the_token_and_a_refusal_puts_the_shape_back(rig, visit):
    rig.start()
    page = visit(has_token=False).live()
    page.expected_failures += ["401", "422"]
    page.drag((40, 35), (50, 35))
    page.press("Cancel")
    expect(page["#picture-message"]).to_be_visible()
    expect(page["[name=rect]"]).to_have_value("20, 20, 40, 30")

    page.drag((40, 35), (45, 35))
    expect(page["#token-command"]).to_have_text(f"cat {rig.folder}/state/token")
    page.enter("#token", "wrong")
    expect(page["#token-message"]).to_contain_text("did not accept")
    page.enter("#token", rig.token)
    wait_for_shape(page, rig, "beam", "rect", [25, 20, 40, 30])

    page.enter("[name=rect]", "500, 500, 10, 10")
    expect(page["#roi-message"]).to_contain_text("no pixel")
    expect(page["[name=rect]"]).to_have_value("25, 20, 40, 30")


def test_a_finger_draws_and_pinches_on_a_phone_that_needs_no_sideways_scrolling(rig, visit):
    rois = BEAM | {"W" * 40: {"rect": (0, 0, 16, 16), "measure": "stats, rgba_line"}}
    rig.start(rois, settings={"daemon.name": "W" * 40})
    page = visit(viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True).live()
    page.press("Rect")
    page.touch([(80, 60)], [(100, 80)], [(119, 99)])
    wait_for_shape(page, rig, "rect1", "rect", [80, 60, 40, 40])

    width = page["#frame"].bounding_box()["width"]
    page.touch([(70, 60), (90, 60)], [(55, 60), (105, 60)], [(40, 60), (120, 60)])
    page.wait_until(lambda: page["#frame"].bounding_box()["width"] > 2 * width, "the zoom")
    assert rig.numbers("rect1", "rect") == [80, 60, 40, 40]

    page.press("W" * 40)
    expect(page["#edits"]).to_be_visible()
    expect(page["#drops"]).to_contain_text("camera")
    assert page.page.evaluate("document.documentElement.scrollWidth") == 360
