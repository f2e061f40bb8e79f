"""What the page shows of the frames, the camera and the daemon."""

import itertools
import re
import signal

import numpy as np
from fake_camera import HEIGHT, WIDTH
from playwright.sync_api import expect
from scenes import file_source, pgm, rule, section

# Faint, so that only auto-contrast shows it, and with one bright pixel.
STILL = np.tile(1000 + np.arange(64, dtype=np.uint16), (48, 1))
STILL[30, 40] = 1100


def still_source(folder):
    (folder / "still.pgm").write_bytes(pgm(STILL))
    return file_source("still.pgm", loop="yes", fps=50)


def test_a_faint_picture_is_stretched_read_out_zoomed_and_downloaded(rig, visit):
    rig.start({}, still_source(rig.folder))
    page = visit().live()
    assert page.colour_at("#frame", 1, 10)[0] < 40 and page.colour_at("#frame", 62, 10)[0] > 140
    page.enter("#high", "60000")
    page.wait_until(lambda: page.colour_at("#frame", 62, 10)[0] < 10, "the fixed range")

    page.page.mouse.move(*page.place_of((40, 30))[0])
    expect(page["#pixel"]).to_have_text("x 40 y 30 value 1100")
    width = page["#frame"].bounding_box()["width"]
    page.page.mouse.wheel(0, -300)
    page.wait_until(lambda: page["#frame"].bounding_box()["width"] > 1.5 * width, "the zoom")
    page.drag((40, 30), (35, 28))
    page.page.mouse.move(*page.place_of((41.4, 29.6))[0])
    expect(page["#pixel"]).to_have_text("x 41 y 30 value 1041")

    page["#average-frames"].fill("3")
    for button, name in (("Snapshot", "snapshot-"), ("Average", "average-of-3-")):
        with page.page.expect_download() as download:
            page.press(button)
        assert download.value.suggested_filename.startswith(name)
        content = download.value.path().read_bytes()
        assert content.startswith(b"P5") and content.endswith(STILL.astype(">u2").tobytes())


def test_a_raised_rule_is_named(rig, visit):
    rules = rule("frame.max > 1099") | rule("frame.max > 1100", "idle")
    rig.start({}, still_source(rig.folder) | rules)
    expect(visit().live()["#raised"]).to_have_text("Raised: hot (frame.max > 1099)")


def test_every_shape_is_drawn_and_fields_are_plotted(rig, visit):
    mask = np.zeros(STILL.shape, np.uint8)
    mask[4:12, 44:60] = 3
    (rig.folder / "mask.pgm").write_bytes(pgm(mask))
    rois = {
        "cells": {"rect": (32, 24, 24, 20), "grid": "2x2", "measure": "centroid"},
        "halo": {"ring": (14, 30, 4, 10), "measure": "profile_x, pixels"},
        "line": {"rect": (0, 0, 30, 4), "measure": "rgba_line", "range": (1000, 1051)},
        "masked": {"mask": "mask.pgm"},
        "zones": {"labels": "mask.pgm"},
    }
    rois["cells"]["threshold"] = 1100
    rig.start(rois, still_source(rig.folder))
    page = visit().live()
    for point in ((40, 30), (43.5, 27), (14, 34), (14, 40)):
        page.wait_until(lambda point=point: page.is_marked(point), f"a mark at {point}")
    assert not page.is_marked((14, 30))
    expect(page["figure[aria-label='cells.0.0 x'] data"]).to_have_text("40")
    page.click((50, 40))
    expect(page["#member-name"]).to_have_text("cells.1.1")
    expect(page["#values [value=x] data"]).to_have_text("–")

    page.press("halo")
    page["#values [value=profile_x]"].click()
    expect(page["figure[aria-label='halo profile_x'] data"]).to_have_text("21 values")
    chart = "figure[aria-label='halo profile_x'] canvas"
    page.wait_until(lambda: any(page.columns_in_orange(chart)), "a line in the ROI's colour")
    assert any("results?" in url and "fields=" in url and "pixels" not in url for url in page.urls)
    page.wait_until(
        lambda: page.colour_at("#waterfall-lines", 20, 3) == [100, 100, 100, 255], "the waterfall"
    )

    page.press("masked")
    page.press("focus")
    expect(page["#values [value=focus]"]).to_be_visible()
    expect(page["#values [value=count] data"]).to_have_text("128")
    page.press("zones")
    expect(page["#member-name"]).to_have_text("zones.3")
    expect(page["#latency tr:has-text('compute') td"].last).to_have_text(re.compile(r"\d"))
    expect(page["#drops"]).to_contain_text("ring_full")


def test_a_camera_is_waited_for_controlled_lost_and_found_again(rig, visit, camera):
    source = section("source", path=camera.path, stall_timeout_ms=0)
    rig.start({"all": {"rect": (0, 0, WIDTH, HEIGHT)}}, source, env=camera.env)
    page = visit()
    page.expected_failures += ["503", "422"]
    expect(page["#veil"]).to_contain_text("Camera away")

    def show(value):
        frame = np.full((HEIGHT, WIDTH), value, np.uint16)
        shown = page["#values [value=mean] data"]

        def is_shown():
            camera.deliver(frame, next(sequence))
            return shown.all_inner_texts() == [str(value)] and page["#frame"].is_visible()

        sequence = itertools.count()
        camera.plug_in()
        expect(page["#condition"]).to_have_text("Live")
        page.wait_until(is_shown, "the camera's frame")

    show(500)
    expect(page["#control-exposure_time_absolute"]).to_be_disabled()
    page["#control-auto_exposure"].select_option(label="manual_mode")
    page.enter("#control-exposure_time_absolute", "32")
    page["#control-horizontal_flip"].click()
    written = {"Auto Exposure=1", "Exposure Time, Absolute=32", "Horizontal Flip=1"}
    page.wait_until(lambda: written <= set(camera.trace), "the controls to reach the driver")
    page.enter("#control-gain", "3")
    expect(page[".control:has(#control-gain) .message"]).to_contain_text("steps of 2")
    expect(page["#control-gain"]).to_have_value("0")

    camera.unplug()
    expect(page["#veil"]).to_contain_text("Camera away")
    show(700)
    expect(page["#veil"]).to_be_hidden()


def test_names_and_errors_stay_text_and_a_reload_says_what_needs_a_restart(rig, visit):
    markup = "<img src=x onerror=alert(1)>"
    path = rig.folder / "job.ini"
    path.write_text(f"[daemon]\nname = {markup}\n")
    rig.start(arguments=["-c", path])
    page = visit().live()
    page.expected_failures += ["422"]
    expect(page["#name"]).to_have_text(markup)

    page.enter("[name=threshold]", markup)
    expect(page["#roi-message"]).to_contain_text(markup)
    expect(page["img"]).to_have_count(1)

    path.write_text(f"[daemon]\nname = {markup}\n[source]\npattern = line\n")
    page.press("Reload")
    expect(page["#restart"]).to_contain_text("source.pattern")


def test_a_hidden_tab_closes_its_streams_and_a_silent_daemon_is_away(rig, visit):
    rig.start()
    page = visit()
    page.expected_failures += ["net::ERR_"]
    sockets = []
    page.page.on("websocket", lambda socket: sockets.append(socket))
    page.page.reload()
    page.live()
    set_hidden = """value => {
        Object.defineProperty(document, "hidden", {value, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.page.evaluate(set_hidden, True)
    assert {re.split("[/?]", socket.url)[5] for socket in sockets} == {"results", "preview"}
    page.wait_until(lambda: all(socket.is_closed() for socket in sockets), "both streams to close")
    with page.page.expect_websocket(lambda socket: "/results" in socket.url):
        page.page.evaluate(set_hidden, False)

    rig.daemon.process.send_signal(signal.SIGSTOP)
    expect(page["#veil"]).to_contain_text("Daemon away")
    rig.daemon.process.send_signal(signal.SIGCONT)
    expect(page.live()["#veil"]).to_be_hidden()


def test_a_page_that_may_not_read_is_locked_until_it_has_the_token(rig, visit):
    """Only a daemon off loopback refuses reads, so here the browser does it in its place."""

    def guard(route):
        if route.request.headers.get("authorization") == f"Bearer {rig.token}":
            route.continue_()
        else:
            route.fulfill(status=401, json={"error": "the token is missing"})

    rig.start()
    page = visit(has_token=False)
    page.expected_failures += ["401"]
    page.page.route("**/api/**", guard)
    page.page.reload()
    page.press("Cancel")
    expect(page["#veil"]).to_contain_text("Locked")
    page.press("Enter the token")
    page.enter("#token", rig.token)
    expect(page.live()["#values [value=count] data"]).to_have_text("1200")
    page.page.unroute_all(behavior="ignoreErrors")


def test_a_null_breaks_a_plot(rig, visit):
    rig.start()
    page = visit().live()
    page.page.evaluate("""async () => {
        const {drawChart} = await import("./chart.js");
        const canvas = document.body.appendChild(document.createElement("canvas"));
        const values = [5, 5, 5, null, 5, 5, 5];
        drawChart(canvas, {values, positionOf: i => i, from: 0, to: 6, unit: "", colour: "orange"});
    }""")
    runs = itertools.groupby(page.columns_in_orange("body > canvas"))
    assert [has_line for has_line, _ in runs] == [False, True, False, True, False]
